#pragma once

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/support/without_root.hpp"

namespace tuned::testing {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

/// Daemons with the users alice and bob. This process is a job of each.
class SharedCluster : public ::testing::Test {
 protected:
  [[nodiscard]] nlohmann::json listing(const std::filesystem::path& ticket,
                                       std::vector<std::string> command) const {
    command.emplace_back("--json");
    return nlohmann::json::parse(daemons.command_as(ticket, std::move(command)).out);
  }

  /// Of the first row of that kind in alice's `tuned jobs`, once there is one.
  [[nodiscard]] std::string id_of(const std::string& kind) const {
    std::string id;
    EXPECT_TRUE(eventually([&] {
      for (const auto& job : listing(alices, {"jobs", "--trials"})) {
        if (id.empty() && job.at("kind") == kind) id = job.at("id");
      }
      return !id.empty();
    }));
    return id;
  }

  /// From now on it can write to no file, as on a full disk.
  void fill_the_heads_disk() {
    // As its own user, since root in a container may not set the limits of another's process.
    struct stat owner {};
    ASSERT_EQ(::stat(daemons.ticket().c_str(), &owner), 0);
    std::vector<std::string> command{"prlimit", "--fsize=0:", "--pid",
                                     std::to_string(daemons.daemon("head").pid())};
    if (owner.st_uid != ::geteuid()) {
      command.insert(command.begin(), {"setpriv", "--reuid", std::to_string(owner.st_uid),
                                       "--regid", std::to_string(owner.st_gid), "--clear-groups"});
    }
    ASSERT_EQ(run(command).status, 0);
  }

  TestCluster daemons;
  const std::filesystem::path alices = daemons.add_user("alice");
  const std::filesystem::path bobs = daemons.add_user("bob", 2);
  const Cluster alice = connect(alices);
  const Cluster bob = connect(bobs);
};

inline void sleep_for_ever() {
  while (true) ::pause();
}

}  // namespace tuned::testing
