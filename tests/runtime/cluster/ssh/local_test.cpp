// tuned up and tuned down, with all daemons on this machine.
#include <csignal>
#include <future>

#include "tests/runtime/client/samples.hpp"
#include "tests/runtime/cluster/outcomes.hpp"
#include "tests/support/process.hpp"
#include "tests/support/temporary_folder.hpp"
#include "tests/tune/checks.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;

constexpr const char* two_nodes = "nodes: [{name: a}, {name: b}]";

class Up : public ::testing::Test {
 protected:
  void TearDown() override {
    for (const std::string& name : names_) {
      EXPECT_EQ(tuned({"down", folder_ / name}).status, 0);
    }
  }

  Finished tuned(std::vector<std::string> words) {
    words.insert(words.begin(), tuned_binary());
    Process process(words, {.env = {{"HOME", home}}, .cwd = folder_.path()});
    return {process.wait(3 * patience), process.out(), process.err()};
  }

  /// Writes the file of the cluster `name`, and starts it.
  Finished up(const std::string& name, const std::string& keys) {
    names_.insert(name);
    write_text(
        folder_ / name,
        "name: " + name + "\nhead: {flags: --listen=127.0.0.1:0, address: 127.0.0.1}\n" + keys);
    return tuned({"up", name, "--json"});
  }

  static fs::path ticket_in(const Finished& started) {
    return nlohmann::json::parse(started.out).at("ticket").get<std::string>();
  }

  std::map<std::string, nlohmann::json> nodes_of(const Finished& started) {
    return live_nodes_in(tuned({"nodes", "--json", "--cluster", ticket_in(started)}).out);
  }

  static fs::path pid_file(const Finished& started, const std::string& node) {
    return ticket_in(started).parent_path() / node / "state/pid";
  }

 private:
  TemporaryFolder folder_;
  std::set<std::string> names_;

 protected:
  const fs::path home = folder_ / "a $(home) 'here'";
};

TEST_F(Up, StartsOnlyWhatIsMissing) {
  const Finished first = up("one", two_nodes);
  ASSERT_EQ(first.status, 0) << first.err;
  EXPECT_EQ(states_in(first.out),
            (States{{"head", "started"}, {"a", "started"}, {"b", "started"}}));
  EXPECT_THAT(nodes_of(first), ElementsAre(Key("a"), Key("b"), Key("head")));
  EXPECT_EQ(fs::status(ticket_in(first)).permissions() & ~fs::perms::owner_all, fs::perms::none);

  ::kill(std::stoi(text_of(pid_file(first, "b"))), SIGKILL);
  ASSERT_TRUE(eventually([&] { return !nodes_of(first).contains("b"); }));
  EXPECT_EQ(states_in(up("one", two_nodes).out),
            (States{{"head", "running"}, {"a", "running"}, {"b", "started"}}));
  EXPECT_TRUE(nodes_of(first).contains("b"));
}

TEST_F(Up, DownStopsNoOtherClusterAndKeepsItsUsers) {
  const Finished one = up("one", two_nodes);
  const Finished other = up("other", two_nodes);
  write_text(home / "alice", tuned({"user", "add", "alice", "--cluster", ticket_in(one)}).out);
  EXPECT_EQ(states_in(tuned({"down", "one", "--json"}).out),
            (States{{"head", "stopped"}, {"a", "stopped"}, {"b", "stopped"}}));
  EXPECT_EQ(nodes_of(other).size(), 3U);

  // As after a reboot, when another process has got that id.
  write_text(pid_file(one, "a"), text_of(pid_file(other, "a")));
  EXPECT_EQ(states_in(tuned({"down", "one", "--json"}).out).at("a"), "not running");
  EXPECT_EQ(nodes_of(other).size(), 3U);

  EXPECT_EQ(up("one", two_nodes).status, 0);
  EXPECT_EQ(tuned({"status", "--cluster", home / "alice"}).status, 0);
}

TEST_F(Up, DownLetsEachNodeOfAHostDrain) {
  const Finished started = up("one", std::string("defaults: {resources: {cpus: 1}}\n") + two_nodes);
  const fs::path marks = home.parent_path() / "marks";
  create_directory(marks);
  const auto hold = [](const fs::path& folder) {
    touch(folder / node_name());
    return appears(folder / "go");
  };
  const Cluster cluster = connect(ticket_in(started));
  const std::vector tasks{cluster.submit({.placement = {.node = "a"}}, hold, marks),
                          cluster.submit({.placement = {.node = "b"}}, hold, marks)};
  ASSERT_TRUE(appears(marks / "a") && appears(marks / "b"));
  auto first = std::async(std::launch::async, [this] { return tuned({"down", "one"}); });
  auto second = std::async(std::launch::async, [this] { return tuned({"down", "one"}); });
  for (const char* node : {"a", "b"}) {
    const fs::path log = ticket_in(started).parent_path() / node / "log";
    EXPECT_TRUE(eventually([&] { return text_of(log).find("draining") != std::string::npos; }));
  }
  touch(marks / "go");
  for (const auto& task : tasks) EXPECT_TRUE(task.get(patience));
  EXPECT_EQ(first.get().status, 0);
  EXPECT_EQ(second.get().status, 0);
}

TEST_F(Up, FindsItsDaemonsUnderAnotherSpellingOfTheirFolderAndSparesThoseOfAnotherHost) {
  const Finished started = up("one", "");
  const std::string respelled = "defaults: {folder: ./.tuned-cluster/}";
  EXPECT_EQ(states_in(up("one", respelled).out).at("head"), "running");
  EXPECT_EQ(states_in(tuned({"down", "one", "--json"}).out).at("head"), "stopped");

  write_text(pid_file(started, "head"), "1 elsewhere\n");
  EXPECT_THAT(up("one", respelled).err, HasSubstr("it was started on elsewhere"));
  EXPECT_EQ(tuned({"down", "one"}).status, 1);
  fs::remove(pid_file(started, "head"));
}

TEST_F(Up, ASetUpCommandThatHangsIsNamed) {
  write_text(home / "slow", "{name: slow, head: {setup: [sleep 1000]}}");
  const Finished started = tuned({"up", home / "slow", "--timeout", "5s"});
  EXPECT_EQ(started.status, 1);
  EXPECT_THAT(started.err, AllOf(HasSubstr("--timeout"), HasSubstr("set-up: sleep 1000")));
}

TEST_F(Up, SaysWhichNodeFailedAndWhyAndStartsTheOthers) {
  const Finished started = up("one", R"(nodes:
  - {name: good}
  - {name: bad-setup, setup: 'echo no such module >&2; (exit 7)'}
  - {name: bad-flag, flags: --colour})");
  EXPECT_EQ(started.status, 1);
  const States errors = states_in(started.out, "error");
  EXPECT_THAT(errors.at("bad-setup"), AllOf(HasSubstr("no such module"), HasSubstr("status 7")));
  EXPECT_THAT(errors.at("bad-flag"), HasSubstr("--colour"));
  EXPECT_THAT(started.err, HasSubstr("tuned: bad-setup failed:"));
  EXPECT_THAT(nodes_of(started), ElementsAre(Key("good"), Key("head")));
}

TEST_F(Up, StartsNoNodeWithoutAHead) {
  const Finished started = up("one", "defaults: {setup: 'false'}\nnodes: [{name: a}]");
  EXPECT_EQ(started.status, 1);
  EXPECT_EQ(states_in(started.out), (States{{"head", "failed"}, {"a", "skipped"}}));
}

TEST_F(Up, ValuesStayText) {
  const std::string text = "a'b\"c $(touch ran) `touch ran` ; touch ran\n\\ *";
  const nlohmann::json node{{"name", "a"}, {"env", {{"V", text}}}, {"labels", {{"l", text}}}};
  const Finished started = up("one", "nodes: [" + node.dump() + "]");
  ASSERT_EQ(started.status, 0) << started.err;
  EXPECT_EQ(nodes_of(started).at("a").at("labels").at("l"), text);
  EXPECT_THAT(tuned({"env", "V", "--json", "--cluster", ticket_in(started)}).out,
              HasSubstr(nlohmann::json(text).dump()));
  EXPECT_FALSE(exists(home.parent_path() / "ran"));

  const Finished pasted =
      run({"sh", "-c", R"sh(eval "$("$0" up one | grep ^export)"; printf %s "$TUNED_CLUSTER")sh",
           tuned_binary()},
          {.env = {{"HOME", home}}, .cwd = home.parent_path()});
  EXPECT_EQ(pasted.out, ticket_in(started));
}

TEST_F(Up, SlurmOutsideAJobSaysWhereItBelongs) {
  const Finished outside =
      run({tuned_binary(), "slurm", "--", "true"}, {.unset = {"SLURM_JOB_ID"}});
  EXPECT_EQ(outside.status, 2);
  EXPECT_THAT(outside.err, HasSubstr("not a Slurm job"));
}

}  // namespace
}  // namespace tuned::testing
