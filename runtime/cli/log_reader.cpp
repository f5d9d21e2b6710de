#include "runtime/cli/log_reader.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <thread>

#include "runtime/base/text.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::cli {
namespace {

/// Like printable(), but keeps tabs.
std::string harmless(std::string_view line) {
  std::string text;
  for (std::size_t tab = 0; (tab = line.find('\t')) != line.npos; line.remove_prefix(tab + 1)) {
    text += printable(line.substr(0, tab)) + '\t';
  }
  return text + printable(line);
}

}  // namespace

LogReader::LogReader(Cluster cluster, const std::string& id, Sink sink,
                     std::optional<std::uint64_t> tail_bytes)
    : cluster_(std::move(cluster)), sink_(std::move(sink)), tail_bytes_(tail_bytes) {
  question_.mutable_read_logs()->set_id(id);
}

bool LogReader::read() {
  const proto::Logs logs = ask(cluster_, question_).logs();
  for (const std::string& folder : logs.results()) {
    if (!noted_folders_.insert(folder).second) continue;
    note("every trial's whole log is in " + folder + "/trials");
  }
  if (logs.was_cut()) note("the head has dropped earlier output");
  for (const proto::Output& output : logs.outputs()) {
    pass_on(output.origin(), output.is_error(), output.text());
  }
  read_trials(logs);
  proto::ReadLogs& next = *question_.mutable_read_logs();
  next.set_id(logs.id());
  next.set_after(logs.cursor());
  next.set_is_following(true);
  return !logs.has_ended();
}

void LogReader::finish() {
  for (auto& [name, reading] : readings_) finish(reading);
}

void LogReader::read_trials(const proto::Logs& logs) {
  std::map<std::string, Reading> earlier = std::exchange(readings_, {});
  for (const proto::LogFile& file : logs.files()) {
    const std::string name = file.scope() + '/' + file.path();
    readings_.insert(earlier.extract(name));
    Reading& reading = readings_[name];
    reading.file = file;
    read(reading, logs.user_secret_key());
  }
  for (auto& [name, reading] : earlier) finish(reading);
}

void LogReader::read(Reading& reading, const net::Key& secret_key) {
  const proto::LogFile& file = reading.file;
  const net::Endpoint place =
      context_of(cluster_).connection->route_to(runtime::from_proto(file.store()));
  runtime::StoreClient& store =
      stores_.try_emplace(place.public_key, place, net::KeyPair::from_secret(secret_key))
          .first->second;
  try {
    if (tail_bytes_ && reading.offset == 0) {
      const std::uint64_t size = store.size_of(file.scope(), file.path());
      reading.offset = size - std::min(size, *tail_bytes_);
    }
    store.read(file.scope(), file.path(), reading.offset, [&](std::string_view chunk) {
      reading.offset += chunk.size();
      pass_on(file.origin(), file.is_error(), reading.lines.add(chunk));
    });
  } catch (const Error& error) {
    // `not_found`: the trial has not begun, or its log has just moved to the results folder.
    if (error.code() != ErrorCode::not_found) note(file.origin() + ": " + error.what());
  }
}

void LogReader::finish(Reading& reading) {
  pass_on(reading.file.origin(), reading.file.is_error(), reading.lines.finish());
}

void LogReader::pass_on(const std::string& origin, bool is_error, std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    sink_.on_line(fmt::format("({}) {}", printable(origin), harmless(line)), is_error);
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
}

void LogReader::note(const std::string& text) { sink_.on_note(printable(text)); }

int show_logs(const ListFlags& flags, const std::string& id, bool follow) {
  constexpr std::chrono::milliseconds follow_period{250};
  const auto print = [](const std::string& line, bool is_error) {
    if (is_error) static_cast<void>(std::fflush(stdout));
    fmt::print(is_error ? stderr : stdout, "{}\n", line);
  };
  const auto note = [&print](const std::string& text) { print("tuned: " + text, true); };
  LogReader reader(cluster_of(flags), id, {print, note});
  while (reader.read() && follow) {
    static_cast<void>(std::fflush(stdout));
    std::this_thread::sleep_for(follow_period);
  }
  reader.finish();
  return 0;
}

}  // namespace tuned::cli
