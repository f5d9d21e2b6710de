#include <fmt/format.h>
#include <re2/re2.h>

#include "runtime/base/shell_words.hpp"
#include "runtime/extension/environment.hpp"
#include "tune/config/search_file.hpp"
#include "tune/config/values.hpp"
#include "tune/program/arguments/placeholders.hpp"
#include "tune/program/output/reader.hpp"

namespace tuned::config {
namespace {

Words read_words(const Field& field) {
  if (field.is_scalar()) return field.blamed([&] { return split_words(field.text()); });
  Words words;
  for (const Field& item : field.items()) words.push_back(word_of(item));
  return words;
}

Words read_program(const Field& field) {
  Words words = read_words(field);
  if (words.empty() || words.front().empty()) field.refuse("a program to run");
  static const RE2 assignment(R"([A-Za-z_]\w*=(?s:.*))");
  if (RE2::FullMatch(words.front(), assignment)) words.insert(words.begin(), "env");
  return words;
}

program::Reading read_reading(const Field& root, const std::string& metric) {
  program::Reading reading{.metric = metric};
  if (const auto parse = root.find("parse")) {
    for (const Field& entry : parse->is_scalar() ? std::vector{*parse} : parse->entries()) {
      const std::string& name = parse->is_scalar() ? metric : entry.key();
      if (program::is_measured(name))
        entry.fail(name + " is measured, not read. Choose another name.");
      const std::string& pattern = reading.patterns[name] = entry.text();
      entry.blamed([&] { const program::Reader check({.patterns = {{name, pattern}}}); });
    }
  }
  if (const auto iteration = root.find("iteration")) {
    reading.iteration = iteration->text();
    if (program::is_measured(metric) || root.find("instances") || root.find("repeats")) {
      iteration->fail("here each run of the command is one iteration. Remove this key.");
    }
  }
  if (const auto file = root.find("metrics_file")) {
    const std::filesystem::path path = std::filesystem::path(file->text()).lexically_normal();
    if (path.empty() || path.is_absolute() || *path.begin() == ".." ||
        file->text().starts_with("~/"))
      file->refuse("a path inside the trial's folder, which no other trial writes to");
    if (file->text().find("{checkpoint_dir}") != std::string::npos &&
        !file->text().starts_with("{checkpoint_dir}/"))
      file->refuse("a path that starts with {checkpoint_dir}/, or lacks it");
    if (reading.patterns.size() > reading.patterns.count(metric))
      file->fail(
          "with this key the output is not read, so `parse` can only choose the metric's rows. "
          "Remove its other names.");
    reading.metrics_file = path;
  }
  return reading;
}

program::CheckpointOrder read_order(const Field& field) {
  using enum program::CheckpointOrder;
  return std::array{save_then_print, print_then_save, by_steps}.at(
      field.one_of({"save_then_print", "print_then_save", "by_steps"}));
}

void read_limits(const Field& root, program::Spec& spec, const tune::Options& options) {
  if (const auto codes = root.find("success_exit_codes")) {
    spec.success_exit_codes.clear();
    for (const Field& code : codes->items()) spec.success_exit_codes.push_back(code.count(0, 255));
    if (spec.success_exit_codes.empty()) codes->refuse("at least one code");
  }
  root.read("run_timeout", spec.run_timeout_s, &Field::seconds);
  if (spec.run_timeout_s == 0) spec.run_timeout_s.reset();
  const std::optional<Field> failure_value = root.find("failure_value");
  if (!failure_value) return;
  const bool is_a_time = program::is_a_time(options.metric);
  spec.failure_value = is_a_time ? failure_value->seconds() : failure_value->real();
  if (is_a_time && options.mode == tune::Mode::min && spec.failure_value < spec.run_timeout_s) {
    failure_value->fail(
        fmt::format("a failed run would beat one that succeeds just in time. Make it at "
                    "least the run_timeout of {} s.",
                    *spec.run_timeout_s));
  }
}

/// Not where a script only passes on what it has been given, by `$`.
bool chooses_devices(const std::string& word) {
  static const RE2 assignment(
      fmt::format(R"((?:^|[^\w]){}=["']?(?:[^$"']|$))", runtime::gpu_variable), RE2::Latin1);
  return RE2::PartialMatch(word, assignment);
}

/// Whether a trial's command line, its measurements or its time limit tie a process to it.
bool needs_a_process_for_each_trial(const Search& search) {
  const program::Spec& spec = search.spec;
  const tune::Options& options = search.options;
  const auto has_a_placeholder = [&spec](const std::string& word) {
    return std::ranges::any_of(program::pieces_of(word, spec.spellings), &program::Piece::is_name);
  };
  const auto is_measured = [](const auto& goal) { return program::is_measured(goal.metric); };
  return std::ranges::any_of(spec.words, has_a_placeholder) || !spec.resume_args.empty() ||
         !spec.layout.templates.empty() || spec.run_timeout_s || spec.failure_value ||
         is_measured(options) || std::ranges::any_of(options.objectives, is_measured) ||
         std::ranges::any_of(options.constraints, is_measured);
}

}  // namespace

void read_protocol(const Field& root, Search& search) {
  const std::optional<Field> version = root.find("protocol");
  if (!version) return;
  if (version->integer() != program::protocol_version)
    version->refuse(
        fmt::format("{}, the version that this release speaks", program::protocol_version));
  for (const char* key : {"parse", "iteration", "metrics_file", "checkpoint_order"}) {
    if (const auto field = root.find(key))
      field->fail(
          "with `protocol` the command reports its metrics and checkpoints. Remove this key.");
  }
  search.spec.speaks = true;
  search.spec.keeps_process =
      search.options.reuse_actors && !needs_a_process_for_each_trial(search);
}

void read_command(const Field& root, Search& search) {
  program::Spec& spec = search.spec;
  const std::optional<Field> words = root.find("command");
  if (!words)
    root.fail("the key `command` is missing. Add one, such as: command: ./train --rate {rate}");
  spec.words = read_program(*words);
  if (const auto resume_args = root.find("resume_args"))
    spec.resume_args = read_words(*resume_args);
  if (const auto hook = root.find("after_sync")) search.after_sync = read_program(*hook);
  static_cast<void>(runtime::value_of(program::line_mib_limit));  // Fail now, not in each trial.
  spec.reading = read_reading(root, search.options.metric);
  if (const auto order = root.find("checkpoint_order")) spec.checkpoint_order = read_order(*order);
  spec.wrap_up_s = static_cast<double>(runtime::value_of(program::wrap_up_limit));
  read_limits(root, spec, search.options);
}

void check_gpus(const Field& root, Search& search) {
  const bool chooses = std::ranges::any_of(search.spec.words, chooses_devices);
  const std::optional<Field> resources = root.find("resources");
  search.settles_gpus = chooses || (resources && resources->find("gpus"));
  const bool in_env = search.options.env.vars.contains(runtime::gpu_variable);
  if (search.options.resources.gpus == 0 || (!chooses && !in_env)) return;
  root.find(chooses ? "command" : "env")
      ->fail(fmt::format(
          "this sets {0}, but with `gpus` each trial gets its own devices there. Remove it. To "
          "keep the search to some devices, write: {0}=0,1 tuned run ...",
          runtime::gpu_variable));
}

}  // namespace tuned::config
