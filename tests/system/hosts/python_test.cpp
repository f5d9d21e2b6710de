// The Python searches in scripts/, by an ordinary user of a cluster whose hosts share no disk.
// The node `rooted` gives its workers their user's own id, and the node `confining` has no root.
#include "net/keys.hpp"
#include "tests/system/hosts/on_hosts.hpp"

namespace tuned::testing {
namespace {

using ::testing::HasSubstr;

class PythonOnHosts : public OnHosts {
 protected:
  void start_daemons(const DaemonOptions& rooted, const DaemonOptions& confining) {
    desk_ = &network().add("desk");
    head_ = &network().add("head");
    nodes_ = {&network().add("rooted", root_user), &network().add_closed("confining")};
    cluster_.emplace(*desk_, *head_);
    cluster_->add_node(*nodes_[0], rooted);
    cluster_->add_node(*nodes_[1], confining);
    cluster_->add_user("alice");

    tuned_ = desk_->install_tuned("/opt/tuned");
    desk_->install(SOURCE_FOLDER "/tune/python/tuned_cluster", "/opt/site-packages/tuned_cluster");
    desk_->as_root("/usr/bin/python3 -m compileall -q /opt/site-packages");
    desk_->install(SOURCE_FOLDER "/tests/system/hosts/scripts", "scripts");
  }

  /// Runs Python at the desk.
  Process& start(std::vector<std::string> arguments, ProcessOptions options = {}) {
    arguments.insert(arguments.begin(), "/usr/bin/python3");
    options.env["PATH"] = tuned_.parent_path().string() + ":/usr/bin";
    options.env["PYTHONPATH"] = "/opt/site-packages";
    return cluster_->start("alice", std::move(arguments), std::move(options));
  }

  Host& desk() { return *desk_; }
  Host& head() { return *head_; }
  const std::vector<Host*>& nodes() { return nodes_; }

 private:
  Host* desk_ = nullptr;
  Host* head_ = nullptr;
  std::vector<Host*> nodes_;
  std::filesystem::path tuned_;
  std::optional<HostCluster> cluster_;
};

TEST_F(PythonOnHosts, AModuleAndVariablesThatAppearAfterInitReachTrials) {
  start_daemons({}, {});
  expect_ok(start({"scripts/late_module.py"}));
}

TEST_F(PythonOnHosts, TwoRunsOfATrainableKeepTheirOwnDataThroughACrash) {
  start_daemons({}, {});
  Process& red = start({"scripts/own_data.py", "red"});
  Process& blue = start({"scripts/own_data.py", "blue"});
  for (Process* copy : {&red, &blue}) expect_ok(*copy);
}

TEST_F(PythonOnHosts, ResultsCheckpointsAndFilesComeFromAnotherUserAndDisk) {
  start_daemons({}, {});
  expect_ok(start({"scripts/pushed_files.py"}));
}

TEST_F(PythonOnHosts, TenSearchesRunAtOnceUnderOneName) {
  start_daemons({.cpus = 5}, {.cpus = 5});
  std::vector<Process*> copies;
  for (const char* name : {"a", "b", "c", "d", "e"}) {
    copies.push_back(&start({"scripts/parallel_runs.py", name}));
  }
  for (Process* copy : copies) expect_ok(*copy);
}

TEST_F(PythonOnHosts, ATrialSeesItsNodesDeclaredVariables) {
  start_daemons({.flags = {"--env", "DETECTORS=2"}},
                {.flags = {"--env", "DETECTORS"}, .env = {{"DETECTORS", "3"}}});
  expect_ok(start({"scripts/node_variables.py"}, {.env = {{"DETECTORS", "9"}}}));
}

TEST_F(PythonOnHosts, SharedDataGoesToANodeOnceAndLiesThereOnce) {
  constexpr std::uint64_t bytes = 16'000'000;
  start_daemons({.cpus = 2}, {.cpus = 2});
  expect_ok(start({"scripts/shared_data.py", "100"}));  // So that the nodes have tuned's own code.
  std::map<const Host*, std::uint64_t> before;
  for (const Host* node : nodes()) before[node] = node->received_bytes();
  expect_ok(start({"scripts/shared_data.py", std::to_string(bytes)}));
  for (const auto& [node, earlier] : before) {
    EXPECT_GT(node->received_bytes() - earlier, bytes) << node->name();
    EXPECT_LT(node->received_bytes() - earlier, bytes * 3 / 2) << node->name();
  }
}

TEST_F(PythonOnHosts, ModulesWorkWhereANodeHasTheirOriginalsButKeepsThemFromWorkers) {
  start_daemons({}, {});
  // As on a disk that all hosts mount. By their modes, a confined worker could read the files.
  for (Host* host : {&desk(), nodes()[0], nodes()[1]}) {
    host->as_root("mkdir -m 777 /nfs");
    host->shell(R"(mkdir -p /nfs/alice/package; cd /nfs/alice/package
                   umask 077; echo 7 >value.txt; : >__init__.py)");
  }
  expect_ok(start({"scripts/private_originals.py", "/nfs/alice"}));
}

TEST_F(PythonOnHosts, ASecretReachesTrialsAndNoResultOrFileThatOthersCanRead) {
  start_daemons({}, {});
  const auto new_secret = [] { return net::to_hex(net::random_bytes(16)); };
  const std::string inherited = new_secret();
  const std::string given = new_secret();
  const std::string pickled = new_secret();
  const std::string control = new_secret();
  Process& script =
      start({"scripts/secret_variables.py"},
            {.env = {{"INHERITED", inherited}, {"TO_GIVE", given}, {"TO_PICKLE", pickled}}});
  const auto is_halfway = [&] { return script.out() == "halfway\n"; };
  ASSERT_TRUE(eventually([&] { return is_halfway() || !script.running(); }, 3 * patience));
  ASSERT_TRUE(is_halfway()) << script.err();

  const auto files_with = [](Host& host, const std::string& user, const std::string& text) {
    return host.as_root("setpriv --clear-groups --regid=" + user + " --reuid=" + user +
                        " grep -rlsF -D skip " + text + " /home /tmp /dev/shm || true");
  };
  const auto look_everywhere = [&] {
    for (Host* host : {&desk(), &head(), nodes()[0], nodes()[1]}) {
      host->shell("echo " + control + " >/tmp/control");
      EXPECT_EQ(files_with(*host, "3000", control), "/tmp/control\n");
      EXPECT_EQ(files_with(*host, "0", inherited), "");
      for (const std::string& secret : {given, pickled}) {
        EXPECT_EQ(files_with(*host, "3000", secret), "");
        EXPECT_THAT(files_with(*host, "0", secret), Not(HasSubstr("/results/")));
      }
    }
  };
  look_everywhere();
  desk().write("go", "");
  expect_ok(script);
  look_everywhere();
}

}  // namespace
}  // namespace tuned::testing
