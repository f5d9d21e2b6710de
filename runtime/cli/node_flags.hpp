#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/node/host/node_options.hpp"

namespace tuned::cli {

/// As typed. What is not given is detected.
struct NodeFlags {
  std::string state;
  std::string name;
  std::optional<double> cpus;
  std::optional<unsigned> gpus;
  std::string memory;
  std::string object_memory;
  std::string cache_size;
  std::string user_object_memory;
  std::string user_disk;
  std::string user_descriptors;
  std::string user_workers;
  std::vector<std::string> resources;
  std::vector<std::string> labels;
  std::vector<std::string> env;
  std::vector<std::string> hide_env;
  std::string user_ids;
  std::string drain_timeout = "20s";
  std::string head_timeout;
  bool once = false;
  bool relay_only = false;
  bool tcp_only = false;
  std::vector<std::string> allow_read{};
  std::vector<std::string> allow_write{};
  bool trust_users = false;
};

/// 0 where it is not given. Throws `invalid_argument`, naming the flag.
[[nodiscard]] std::uint64_t parse_size_bound(std::string_view flag, const std::string& given);

/// In seconds, at least `least` and at most a year. Throws `invalid_argument`, naming the flag.
[[nodiscard]] double parse_seconds(std::string_view flag, const std::string& given, int least = 0);

/// Sets every option but the head's endpoint. Throws `invalid_argument`, naming the flag.
[[nodiscard]] runtime::NodeOptions to_options(const NodeFlags& flags);

}  // namespace tuned::cli
