// What a trial needs to know to run a user's program. It is sent to the workers.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuned/tune/value.hpp>
#include <vector>

#include "runtime/base/limit.hpp"
#include "runtime/base/shell_words.hpp"
#include "tune/proto/words.hpp"
#include "tune/trainable/wrap_up.hpp"

namespace tuned::program {

[[nodiscard]] inline bool is_measured(std::string_view metric) {
  return std::ranges::count(tune::detail::measured_names, metric) > 0;
}

[[nodiscard]] inline bool is_a_time(std::string_view metric) {
  return metric == "wall_s" || metric == "cpu_s";
}

using tune::detail::wrap_up_limit;

constexpr int protocol_version = 1;
constexpr const char* shared_dir_variable = "TUNED_SHARED_DIR";

/// How a listed value was written, which is how the command gets it.
struct Spelling {
  tune::Value value;
  Words words;
  bool is_list = false;

  void serialize(auto& archive) { archive(value, words, is_list); }
};

/// How the command gets one parameter's values.
struct Notation {
  std::vector<Spelling> listed{};
  bool has_only_whole_reals = false;  ///< These are written without a point.

  void serialize(auto& archive) { archive(listed, has_only_whole_reals); }
};

/// Has an entry for every parameter of the space.
using Spellings = std::map<std::string, Notation>;

/// How metrics are found in a program's output.
struct Reading {
  std::string metric{};
  std::map<std::string, std::string> patterns{};  ///< By metric name.
  std::string iteration{};                        ///< The metric that tells progress, if any.
  std::string metrics_file{};                     ///< Read in place of the output, if any.

  void serialize(auto& archive) { archive(metric, patterns, iteration, metrics_file); }
};

/// What a trial's folder has besides the shipped files, and which outputs are kept.
struct Layout {
  Words empty_folders{};
  std::map<std::string, std::string> links{};  ///< To folders that are used in place.
  Words templates{};
  std::optional<Words> keep{};  ///< Unset: all that is new or changed.
  bool has_shared_files = false;

  void serialize(auto& archive) {
    archive(empty_folders, links, templates, keep, has_shared_files);
  }
};

/// What the search file says of when a program saves an iteration's state.
enum class CheckpointOrder { unknown, save_then_print, print_then_save, by_steps };

struct Spec {
  Words words{};
  Words resume_args{};
  Spellings spellings{};
  Reading reading{};
  Layout layout{};
  std::vector<int> success_exit_codes{0};
  std::optional<double> run_timeout_s{};
  std::optional<double> failure_value{};
  /// With runs: whether the lowest (-1) or the highest (1) value of each counts, or its last (0).
  int best_of_a_run = 0;
  CheckpointOrder checkpoint_order = CheckpointOrder::unknown;
  double wrap_up_s = 0;        ///< For how long a program that has reached its end may go on.
  bool caps_runs = false;      ///< The metric is a time, and a run ends once its trial cannot win.
  bool speaks = false;         ///< The command speaks the protocol, so its output is never read.
  bool keeps_process = false;  ///< And one process of it may run one trial after another.

  [[nodiscard]] bool names_the_checkpoint() const {
    const auto names = [](const std::string& word) {
      return word.find("{checkpoint_dir}") != std::string::npos;
    };
    return std::ranges::any_of(words, names) || !resume_args.empty();
  }

  void serialize(auto& archive) {
    archive(words, resume_args, spellings, reading, layout, success_exit_codes, run_timeout_s,
            failure_value, best_of_a_run, checkpoint_order, wrap_up_s, caps_runs, speaks,
            keeps_process);
  }
};

/// One of the runs that each trial makes, where there are instances or repeats.
struct Run {
  std::string instance{};
  int seed = 1;

  void serialize(auto& archive) { archive(instance, seed); }
};

}  // namespace tuned::program
