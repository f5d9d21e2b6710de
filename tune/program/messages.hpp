// The lines of the trial's protocol, as docs/protocol.md has them. No I/O.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <tuned/tune/params.hpp>

#include "tune/program/arguments/spec.hpp"
#include "tune/proto/attempt.pb.h"

namespace tuned::program {

/// A line from the command.
struct Message {
  enum class Type { hello, report, saved, error, next };

  Type type = Type::hello;
  std::string text{};         ///< Of an error.
  tune::Metrics metrics{};    ///< The numbers of a report, with `/` in nested names.
  std::string as_reported{};  ///< As in proto::Iteration.
  bool waits = true;
  bool can_save = false;
  bool must_save = false;
  bool saves_at_end = true;
  bool is_afresh = false;
};

/// Throws `failed`, and quotes the line, where that is no message.
[[nodiscard]] Message parse_message(std::string_view line);

/// What the command is told of its trial, besides what `begin` has.
struct Assignment {
  int trial_id = 0;
  std::filesystem::path folder{};
  Run run{};
  int iteration = 0;
  std::optional<std::filesystem::path> checkpoint{};
  bool is_done = false;
  int may_skip = 0;
};

// Each has its line break.

[[nodiscard]] std::string trial_line(const tune::proto::Begin& begin, const Assignment& assignment);
[[nodiscard]] std::string save_line(const std::filesystem::path& folder);
[[nodiscard]] std::string continue_line(int may_skip);
constexpr std::string_view stop_line = "{\"type\":\"stop\"}\n";

}  // namespace tuned::program
