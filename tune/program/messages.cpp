#include "tune/program/messages.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "runtime/base/text.hpp"
#include "tune/storage/database/json.hpp"

namespace tuned::program {
namespace {

using MessageJson = nlohmann::json;

constexpr int max_message_depth = 64;

[[noreturn]] void refuse_line(std::string_view line, std::string_view why) {
  constexpr std::size_t max_quoted_bytes = 200;
  throw Error(ErrorCode::failed, fmt::format("the command broke the protocol: {} It sent: {}{}",
                                             why, printable(line.substr(0, max_quoted_bytes)),
                                             line.size() > max_quoted_bytes ? "..." : ""));
}

std::string json_text(const MessageJson& json) {
  return json.dump(-1, ' ', false, MessageJson::error_handler_t::replace);
}

void add_numbers(const std::string& name, const MessageJson& value, tune::Metrics& metrics) {
  if (value.is_number()) {
    metrics[name] = value.get<double>();
  } else if (value.is_boolean()) {
    metrics[name] = value.get<bool>() ? 1 : 0;
  } else if (value.is_object()) {
    for (const auto& item : value.items())
      add_numbers(fmt::format("{}/{}", name, item.key()), item.value(), metrics);
  } else if (value == "nan") {
    metrics[name] = NAN;
  } else if (value == "inf" || value == "-inf") {
    metrics[name] = value == "inf" ? HUGE_VAL : -HUGE_VAL;
  }
}

Message parse_report(MessageJson& json, std::string_view line) {
  Message report{.type = Message::Type::report};
  const auto metrics = json.find("metrics");
  if (metrics == json.end() || !metrics->is_object())
    refuse_line(line, R"(a report needs "metrics", an object.)");
  MessageJson others;
  for (const auto& item : metrics->items()) {
    add_numbers(item.key(), item.value(), report.metrics);
    if (!item.value().is_number_float()) others[item.key()] = std::move(item.value());
  }
  if (!others.is_null()) report.as_reported = json_text(others);

  const auto read_flag = [&](const char* name, bool& flag) {
    const auto found = json.find(name);
    if (found == json.end()) return;
    if (!found->is_boolean()) refuse_line(line, fmt::format("\"{}\" is true or false.", name));
    flag = found->get<bool>();
  };
  read_flag("wait", report.waits);
  read_flag("can_save", report.can_save);
  read_flag("must_save", report.must_save);
  read_flag("save_at_end", report.saves_at_end);
  read_flag("afresh", report.is_afresh);
  report.can_save = report.can_save || report.must_save;
  if (report.can_save && !report.waits) refuse_line(line, "a report that can save has to wait.");
  return report;
}

}  // namespace

Message parse_message(std::string_view line) {
  // Copying and printing a value recurse.
  const auto limit_depth = [line](int depth, MessageJson::parse_event_t /*event*/,
                                  MessageJson& /*value*/) {
    if (depth <= max_message_depth) return true;
    refuse_line(line, fmt::format("a message has at most {} levels.", max_message_depth));
  };
  MessageJson json = MessageJson::parse(line, limit_depth, /*allow_exceptions=*/false);
  if (!json.is_object()) {
    refuse_line(line,
                R"(a message is one JSON object on one line, with "nan", "inf" and "-inf" in )"
                R"(quotes, and 0.5 for .5.)");
  }
  const auto text_of = [&json](const char* name) {
    const auto found = json.find(name);
    return found != json.end() && found->is_string() ? found->get<std::string>() : "";
  };
  const std::string type = text_of("type");
  if (type == "report") return parse_report(json, line);
  if (type == "next") return {Message::Type::next};
  if (type == "saved") return {Message::Type::saved};
  if (type == "hello") return {Message::Type::hello};
  if (type != "error")
    refuse_line(line, R"("type" is one of hello, report, saved, error and next.)");
  if (text_of("message").empty()) refuse_line(line, R"(an error needs "message", a text.)");
  return {Message::Type::error, text_of("message")};
}

std::string trial_line(const tune::proto::Begin& begin, const Assignment& assignment) {
  return fmt::format(
      R"({{"type":"trial","protocol":{},"trial":{},"attempt":{},"params":{},"metric":{},)"
      R"("folder":{},"instance":{},"seed":{},"iteration":{},"seconds":{},"checkpoint":{},)"
      R"("done":{},"may_skip":{}}})"
      "\n",
      protocol_version, assignment.trial_id, begin.attempt(),
      tune::detail::plain_json(begin.params()), json_text(begin.metric()),
      json_text(assignment.folder.native()), json_text(assignment.run.instance),
      assignment.run.seed, assignment.iteration, assignment.iteration > 0 ? begin.seconds() : 0,
      assignment.checkpoint ? json_text(assignment.checkpoint->native()) : "null",
      assignment.is_done, assignment.may_skip);
}

std::string save_line(const std::filesystem::path& folder) {
  return fmt::format("{{\"type\":\"save\",\"folder\":{}}}\n", json_text(folder.native()));
}

std::string continue_line(int may_skip) {
  return fmt::format("{{\"type\":\"continue\",\"may_skip\":{}}}\n", may_skip);
}

}  // namespace tuned::program
