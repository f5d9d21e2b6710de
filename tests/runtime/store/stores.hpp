#pragma once

#include <gtest/gtest.h>

#include <fstream>
#include <mutex>
#include <sstream>
#include <tuned/error.hpp>

#include "runtime/store/client/store_client.hpp"
#include "runtime/store/server/store_server.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::runtime {

inline std::string content_of(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

inline std::size_t files_below(const std::filesystem::path& folder) {
  std::size_t count = 0;
  std::error_code gone;
  for (std::filesystem::recursive_directory_iterator each(folder, gone), end; each != end;
       each.increment(gone)) {
    if (each->is_regular_file(gone)) ++count;
  }
  return count;
}

/// The Error that `work` has to throw.
inline Error error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error("no Error was thrown");
}

/// Runs each test over a Unix socket, and again over TCP. Every store admits ada and bob.
class Stores : public ::testing::TestWithParam<bool> {
 protected:
  [[nodiscard]] static bool is_local() { return GetParam(); }

  std::unique_ptr<StoreServer> start(const std::string& name, std::uint64_t memory = 1U << 30U) {
    auto server = std::make_unique<StoreServer>(
        StoreServer::Options{.state = folder_ / name,
                             .memory_bytes = memory,
                             .listen = is_local() ? "" : "127.0.0.1:0",
                             .on_scope_used = [this](const std::string& scope) {
                               const std::lock_guard lock(mutex_);
                               used_scopes_.push_back(scope);
                             }});
    server->admit("ada", ada_);
    server->admit("bob", bob_);
    return server;
  }

  static net::Endpoint endpoint_of(const StoreServer& server) {
    net::Endpoint endpoint = server.endpoint();
    if (!is_local()) endpoint.local_name.clear();
    return endpoint;
  }

  testing::TemporaryFolder folder_;
  net::KeyPair ada_ = net::KeyPair::generate();
  net::KeyPair bob_ = net::KeyPair::generate();
  std::mutex mutex_;
  std::vector<std::string> used_scopes_;
  std::unique_ptr<StoreServer> server_ = start("node");
  StoreClient client_{endpoint_of(*server_), ada_};
};

inline std::string transport_name(const ::testing::TestParamInfo<bool>& each) {
  return each.param ? "Unix" : "Tcp";
}

}  // namespace tuned::runtime
