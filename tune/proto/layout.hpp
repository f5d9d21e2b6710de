// The names in a results folder.
#pragma once

#include <fmt/format.h>
#include <fnmatch.h>

#include <charconv>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace tuned::tune::detail {

constexpr std::string_view record_name = "experiment.db";
constexpr std::string_view report_name = "report.html";
/// For Python's Tuner.restore(). The script writes it before the experiment begins.
constexpr std::string_view python_settings_name = "settings.pkl";
/// A file in a cut-short trial's folder that says why its files may be of a later iteration.
constexpr std::string_view doubt_name = "tuned_doubt.txt";
/// TensorBoard reads a folder's event files in the order of their names, so this one comes first.
constexpr std::string_view events_name = "events.out.tfevents.0.tuned";
constexpr std::string_view checkpoint_prefix = "checkpoint_";

[[nodiscard]] inline std::filesystem::path trial_dir(const std::filesystem::path& experiment_dir,
                                                     int trial_id) {
  return fmt::format("{}/trials/{:06}", experiment_dir.native(), trial_id);
}

[[nodiscard]] inline std::string checkpoint_name(int iteration) {
  return fmt::format("{}{:06}", checkpoint_prefix, iteration);
}

/// Nothing for any name that checkpoint_name() does not give.
[[nodiscard]] inline std::optional<int> checkpoint_iteration(std::string_view name) {
  if (!name.starts_with(checkpoint_prefix)) return std::nullopt;
  int iteration = 0;
  std::from_chars(name.data() + checkpoint_prefix.size(), name.data() + name.size(), iteration);
  return name == checkpoint_name(iteration) ? std::optional(iteration) : std::nullopt;
}

/// `file` is a path in a trial's folder.
[[nodiscard]] inline bool is_named_as_a_model(const std::filesystem::path& file) {
  constexpr const char* models =
      "*@(model|weights|ckpt|checkpoint|.pt|.h5|.keras|.pkl|.npz|.bin|.safetensors|.onnx|.joblib)*";
  return ::fnmatch(models, file.c_str(), FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

}  // namespace tuned::tune::detail
