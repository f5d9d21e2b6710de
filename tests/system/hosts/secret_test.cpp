// A secret goes through the environment, and is found nowhere. programs/confidant.cpp passes it.
#include <sys/resource.h>
#include <sys/stat.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "net/keys.hpp"
#include "tests/system/hosts/on_hosts.hpp"
#include "tests/system/hosts/processes.hpp"
#include "tests/system/hosts/whole_file.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::StartsWith;

std::string new_secret() { return net::to_hex(net::random_bytes(16)); }

/// All that was seen, each with a name for where.
class Haystack {
 public:
  void add(std::string place, std::string bytes) {
    texts_.emplace_back(std::move(place), std::move(bytes));
  }

  /// Every name, link and file on its own disk.
  void add_disk(const Host& host) {
    const std::string root = host.outside("/");
    const dev_t disk = status_of(root).st_dev;
    std::error_code gone;  // Work goes on meanwhile.
    std::vector<fs::path> folders{root};
    while (!folders.empty()) {
      fs::directory_iterator entry(folders.back(), gone);
      for (folders.pop_back(); entry != fs::directory_iterator(); entry.increment(gone)) {
        const std::string path = entry->path();
        const std::string place = host.name() + ":/" + path.substr(root.size());
        add(place, place);
        const struct stat status = status_of(path);
        if (status.st_dev != disk) continue;
        if (S_ISLNK(status.st_mode)) add(place, fs::read_symlink(path, gone));
        if (S_ISREG(status.st_mode)) add(place, read_file(path));
        if (S_ISDIR(status.st_mode)) folders.emplace_back(path);
      }
    }
  }

  /// Where either half of it is, since the end of a packet may split it.
  [[nodiscard]] std::vector<std::string> places_with(std::string_view needle) const {
    const std::size_t half = needle.size() / 2;
    std::vector<std::string> places;
    for (const auto& [place, bytes] : texts_) {
      if (::memmem(bytes.data(), bytes.size(), needle.data(), half) != nullptr ||
          ::memmem(bytes.data(), bytes.size(), &needle[half], needle.size() - half) != nullptr) {
        places.push_back(place);
      }
    }
    return places;
  }

 private:
  static struct stat status_of(const std::string& path) {
    struct stat status {};
    ::lstat(path.c_str(), &status);
    return status;
  }

  std::vector<std::pair<std::string, std::string>> texts_;
};

/// Adds what `tuned` prints, as text and as JSON, to the owner and to the admin.
void add_listings(HostCluster& cluster, Haystack& seen) {
  const auto add = [&](const char* user, const std::vector<std::string>& words) {
    Finished listed = cluster.command(user, words);
    seen.add("tuned " + words[0], listed.out + listed.err);
    return listed;
  };
  const auto add_both = [&](const char* user, std::vector<std::string> words) {
    EXPECT_EQ(add(user, words).status, 0) << words[0];
    words.emplace_back("--json");
    const Finished listed = add(user, words);
    EXPECT_EQ(listed.status, 0) << listed.err;
    return listed.out;
  };
  add_both("admin", {"user", "list"});
  add_both("alice", {"env", "HOOK_TOKEN"});  // The admin may ask a node for any variable.
  for (const char* user : {"alice", "admin"}) {
    for (const char* name : {"status", "nodes", "groups", "env"}) add_both(user, {name});
    EXPECT_THAT(add_both(user, {"why"}), HasSubstr("absent"));
    add_both(user, {"env", "INHERITED", "GIVEN", "DEFAULT", "HOOKED"});
    for (const auto& actor : nlohmann::json::parse(add_both(user, {"actors"}))) {
      EXPECT_THAT(add_both(user, {"env", "--of", actor.at("id")}), HasSubstr("GIVEN"));
    }
    for (const auto& job : nlohmann::json::parse(add_both(user, {"jobs", "--trials"}))) {
      add(user, {"logs", job.at("id")});
      if (job.at("kind") == "trial") add_both(user, {"env", "--of", job.at("id")});
    }
  }
}

/// Whether a trial is all that is left of the experiment.
bool one_trial_stays(const Host& desk) {
  const std::string table = desk.read("tuned_results/search/trials.csv");
  const auto count = [&table](const std::string& state) {
    int found = 0;
    for (auto at = table.find(state); at != table.npos; at = table.find(state, at + 1)) ++found;
    return found;
  };
  return count(",completed,") == 2 && count(",failed,") == 2 &&
         !desk.read("tuned_results/search/trials/000004/result.json").empty();
}

using Secret = OnHosts;

TEST_F(Secret, ReachesEveryWorkerAndNoFileListingOrPacket) {
  const rlimit no_core_files{};  // Those hold all of a process's memory, for whoever asks for them.
  ASSERT_EQ(::setrlimit(RLIMIT_CORE, &no_core_files), 0);
  const std::string inherited = new_secret();
  const std::string given = new_secret();
  const std::string by_default = new_secret();
  const std::string hooked = new_secret();
  const std::string saw =
      "saw " + std::to_string(std::hash<std::string>()(inherited + given + by_default + hooked));

  Host& desk = network().add("desk");
  Host& head = network().add("head");
  Host& open = network().add("open", root_user);
  Host& closed = network().add_closed("closed");
  const std::vector<const Host*> hosts{&desk, &head, &open, &closed};
  network().start_capture();
  const std::string hook = head.write("hook", R"(#!/bin/sh
    cat >/dev/null
    printf '{"HOOKED": "%s"}' "$HOOK_TOKEN")");
  HostCluster cluster(desk, head,
                      {.cpus = 0, .flags = {"--env-hook", hook}, .env = {{"HOOK_TOKEN", hooked}}});
  cluster.add_node(open);
  cluster.add_node(closed);
  cluster.add_user("alice");
  Process& program = cluster.start(
      "alice", {install_program(desk, "confidant"), "open", "closed"},
      {.env = {{"INHERITED", inherited}, {"TO_GIVE", given}, {"TO_DEFAULT", by_default}}});

  const std::string control = new_secret();
  closed.write("/tmp/control", control);
  open.start(
      {"bash", "-c", "echo " + control + " >/dev/udp/" + closed.address() + "/9; sleep 100; exit"});

  Haystack seen;
  const auto is_halfway = [&] { return one_trial_stays(desk) || !program.running(); };
  ASSERT_TRUE(eventually(is_halfway, 2 * patience) && program.running())
      << program.out() << program.err();
  add_listings(cluster, seen);
  for (const ProcessRow& process : all_processes()) seen.add("a command", process.command_line);
  for (const Host* host : hosts) seen.add_disk(*host);

  for (const Host* host : hosts) host->write("/home/go", "");
  expect_ok(program);
  EXPECT_TRUE(cluster.stop());
  for (const Host* host : hosts) seen.add_disk(*host);
  seen.add("the program's output", program.out() + program.err());
  seen.add("the daemons' output", cluster.logs());
  const std::string packets = network().finish_capture();
  seen.add("a packet", packets);

  // The journal has to keep what a detached actor restarts with. HeadRestart.* shows that it keeps
  // no other worker's variables.
  for (const std::string& secret : {inherited, given, by_default}) {
    EXPECT_THAT(seen.places_with(secret),
                ::testing::Each(::testing::StartsWith("head:/home/head/state/journal.db")));
  }
  EXPECT_THAT(seen.places_with(hooked), IsEmpty());

  // The search finds what is there, and the capture holds what passed between other hosts.
  EXPECT_THAT(seen.places_with(control),
              IsSupersetOf({"closed:/tmp/control", "a packet", "a command"}));
  EXPECT_THAT(seen.places_with(saw), Contains("tuned logs"));
  EXPECT_THAT(seen.places_with(saw),
              Contains("desk:/home/desk/tuned_results/search/trials/000002/error.txt"));
  EXPECT_GT(packets.size(), closed.received_bytes());

  // And the workers did get all four.
  for (const std::string who : {"a task on ", "an actor on ", "an actor's task from ",
                                "a restarted actor on ", "a detached actor on "}) {
    for (const Host* node : {&open, &closed}) {
      EXPECT_THAT(program.out(), HasSubstr(std::string(who).append(node->name() + ' ' + saw)));
    }
  }
  for (const char trial : std::string("01234")) {
    EXPECT_THAT(desk.read(std::string("tuned_results/search/trials/00000") + trial + "/stderr.log"),
                StartsWith(saw));
  }
}

}  // namespace
}  // namespace tuned::testing
