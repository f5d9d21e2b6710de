#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuned/cluster.hpp>

#include "runtime/base/output_lines.hpp"
#include "runtime/proto/control.pb.h"
#include "runtime/store/client/store_client.hpp"

namespace tuned::cli {

/// Reads what the workers of a job, experiment, trial or actor have printed: from the head, and
/// for running trials from their nodes. Each time it goes on from where it left off.
class LogReader {
 public:
  /// Both get text without terminal control characters, since the admin reads what others wrote.
  struct Sink {
    std::function<void(const std::string& line, bool is_error)> on_line;
    std::function<void(const std::string&)> on_note;
  };

  /// With `tail_bytes`, it starts that far from the end of each trial's log.
  LogReader(Cluster cluster, const std::string& id, Sink sink,
            std::optional<std::uint64_t> tail_bytes = {});

  /// False once there will be no more.
  bool read();
  /// Passes on unfinished lines.
  void finish();

 private:
  struct Reading {
    proto::LogFile file;
    std::uint64_t offset = 0;
    runtime::OutputLines lines;
  };

  void read_trials(const proto::Logs& logs);
  void read(Reading& reading, const net::Key& secret_key);
  void finish(Reading& reading);
  void pass_on(const std::string& origin, bool is_error, std::string_view text);
  void note(const std::string& text);

  Cluster cluster_;
  Sink sink_;
  std::optional<std::uint64_t> tail_bytes_;
  proto::ToHead question_;
  std::set<std::string> noted_folders_;
  std::map<net::Key, runtime::StoreClient> stores_;
  std::map<std::string, Reading> readings_;
};

}  // namespace tuned::cli
