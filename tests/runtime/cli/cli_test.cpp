#include <csignal>
#include <nlohmann/json.hpp>

#include "runtime/auth/ticket.hpp"
#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using runtime::Ticket;
using ::testing::HasSubstr;

const std::vector<TestNode>& no_nodes() {
  static const std::vector<TestNode> none;
  return none;
}

/// Whether `tuned ARGUMENTS` ends with `status`, and one line of error that holds `words`.
::testing::AssertionResult refuses(std::vector<std::string> arguments, int status,
                                   const std::string& words) {
  arguments.insert(arguments.begin(), tuned_binary());
  const Finished finished = run(std::move(arguments));
  if (finished.status == status && finished.out.empty() &&
      std::ranges::count(finished.err, '\n') == 1 &&
      finished.err.find(words) != std::string::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "status " << finished.status << ": " << finished.err;
}

TEST(CommandLine, ListsNodesActorsAndGroupsAsTablesAndAsJson) {
  const TestCluster daemons(
      {{.name = "a", .cpus = 2, .flags = {"--memory", "1.5 GiB", "--resource", "disks=2"}}});
  const Cluster cluster = connect(daemons.ticket());
  const auto group = cluster.reserve({.name = "\x1b[2Jmine", .bundles = {{.cpus = 0.5}}});
  const auto actor = cluster.spawn<Counter>({.name = "hits", .placement = {.group = group}});
  actor.call<&Counter::add>(1).get();
  const auto as_json = [&](const char* name) {
    return json::parse(daemons.command({name, "--json"}).out);
  };

  const json node = as_json("nodes").at(1);
  EXPECT_EQ(node["total"], json::parse(R"({"cpus": 2, "gpus": 0, "memory_bytes": 1610612736,
                                           "custom": {"disks": 2}})"));
  EXPECT_EQ(node["available"]["cpus"], 1.5);
  EXPECT_EQ(as_json("actors").at(0)["node_id"], node["id"]);
  EXPECT_EQ(as_json("actors").at(0)["type"], "tuned::testing::Counter");
  EXPECT_EQ(as_json("groups").at(0)["name"], "\x1b[2Jmine");
  EXPECT_EQ(as_json("status")["nodes"]["alive"], 2);

  EXPECT_THAT(daemons.command({"nodes"}).out,
              HasSubstr("1.5/2 CPUs, 1.5 GiB/1.5 GiB memory, 2/2 disks"));
  EXPECT_THAT(daemons.command({"actors"}).out, HasSubstr("hits  tuned::testing::Counter  a"));
  EXPECT_THAT(daemons.command({"groups"}).out, HasSubstr("?[2Jmine  ready  a"));
  EXPECT_THAT(daemons.command({"status"}).out, HasSubstr("1 ready, 0 waiting"));
}

TEST(CommandLine, ANodeOffersOnlyWhatTasksetOrSlurmLeavesIt) {
  const TestCluster daemons(no_nodes());
  const std::string join = daemons.node_ticket();
  const std::string cpu = std::to_string(::sched_getcpu());
  Process pinned({"taskset", "-c", cpu, tuned_binary(), "node", "--join", join});
  Process allocated(
      {tuned_binary(), "node", "--join", join},
      {.env = {{"SLURM_JOB_ID", "1"}, {"SLURM_CPUS_ON_NODE", "1"}, {"SLURM_MEM_PER_NODE", "300"}}});
  const Cluster cluster = connect(daemons.ticket());
  ASSERT_TRUE(eventually([&] { return cluster.nodes().size() == 3; }))
      << pinned.err() << allocated.err();
  const std::vector<NodeInfo> nodes = cluster.nodes();
  EXPECT_EQ(cpus(cluster, &NodeInfo::total), 2);
  EXPECT_EQ(std::min(nodes[1].total.memory_bytes, nodes[2].total.memory_bytes), 300U << 20U);
  EXPECT_EQ(nodes[2].name, nodes[1].name + "-2");
}

TEST(CommandLine, AHeadKeepsItsPortAndTicketsAcrossRestarts) {
  const TemporaryFolder folder;
  const std::vector<std::string> head{tuned_binary(), "head",     "--state",
                                      folder.path(),  "--listen", "127.0.0.1:0"};
  for (int start = 0; start < 2; ++start) {
    Process daemon(head);
    ASSERT_TRUE(eventually([&] { return daemon.err().find("listens") != std::string::npos; }));
    if (start == 0) fs::copy_file(folder / "admin.ticket", folder / "held.ticket");
    EXPECT_EQ(run({tuned_binary(), "status", "--cluster", folder / "held.ticket"}).status, 0);
    EXPECT_EQ(fs::status(folder / "admin.ticket").permissions(),
              fs::perms::owner_read | fs::perms::owner_write);
    daemon.signal(SIGTERM);
    EXPECT_EQ(daemon.wait(), 0);
  }
  EXPECT_TRUE(refuses({"status", "--cluster", folder / "held.ticket"}, 1, "cannot reach the head"));
}

TEST(CommandLine, AWrongTicketGetsOneClearError) {
  const TestCluster daemons(no_nodes());
  const TemporaryFolder folder;
  Ticket stranger = Ticket::read(daemons.ticket());
  stranger.keys = net::KeyPair::generate();
  stranger.write(folder / "stranger");
  Ticket other_head = Ticket::read(daemons.ticket());
  other_head.head.public_key = stranger.keys.public_key;
  other_head.write(folder / "other head");
  std::ofstream(folder / "notes") << "not a ticket";
  std::ofstream(folder / "cut") << stranger.text().substr(0, stranger.text().size() - 9);
  std::ofstream(folder / "newer") << "tuned-ticket 2\n";

  for (const auto& [file, words] :
       std::map<std::string, std::string>{{"stranger", "does not accept this ticket"},
                                          {"other head", "does not accept this ticket"},
                                          {"notes", "is not a ticket"},
                                          {"cut", "secret-key cannot be read"},
                                          {"newer", "format 2"},
                                          {"missing", "No such file"}}) {
    EXPECT_TRUE(refuses({"nodes", "--cluster", folder / file}, 2, words)) << file;
    EXPECT_TRUE(refuses({"node", "--join", folder / file, "--state", folder / "state"}, 2, words))
        << file;
    EXPECT_FALSE(fs::exists(folder / "state"));
  }
  EXPECT_TRUE(refuses({"nodes", "--cluster", daemons.node_ticket()}, 2, "can only join"));
  EXPECT_TRUE(refuses({"node", "--join", daemons.ticket()}, 2, "node.ticket"));
  EXPECT_TRUE(throws(ErrorCode::permission_denied, "does not accept this ticket",
                     [&] { return connect(folder / "stranger"); }));
  EXPECT_EQ(connect(daemons.ticket()).nodes().size(), 1U);
}

TEST(CommandLine, APortAFolderOrANameInUseIsRefusedAndItsOwnerGoesOn) {
  const TestCluster daemons(no_nodes());
  const TemporaryFolder folder;
  const std::string address = Ticket::read(daemons.ticket()).head.address;
  EXPECT_TRUE(refuses({"head", "--state", folder / "new", "--listen", address}, 1, "in use"));
  EXPECT_TRUE(fs::is_empty(folder.path()));
  EXPECT_TRUE(refuses({"head", "--state", daemons.state("head"), "--listen", "127.0.0.1:0"}, 1,
                      "give another --state"));
  EXPECT_TRUE(refuses({"node", "--join", daemons.node_ticket(), "--name", "head"}, 1, "--name"));
  EXPECT_EQ(daemons.command({"status"}).status, 0);
}

TEST(CommandLine, AStateFolderWithAPersonsOwnFilesIsRefused) {
  const TemporaryFolder home;
  std::filesystem::create_directories(home / "code/project/.git");
  const Finished refused =
      run({tuned_binary(), "head", "--state", home / ".", "--listen", "127.0.0.1:0"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("folder of its own"));
  EXPECT_TRUE(std::filesystem::exists(home / "code/project/.git"));
}

TEST(CommandLine, BadFlagsAreNamed) {
  const TemporaryFolder folder;
  for (const auto& [flag, value, words] : std::vector<std::array<std::string, 3>>{
           {"--memory", "8 gallons", "--memory needs a size"},
           {"--memory", "-1G", "--memory"},
           {"--cpus", "-1", "cpus must be"},
           {"--cpus", "many", "--cpus"},
           {"--gpus", "1.5", "--gpus"},
           {"--resource", "disks", "--resource needs NAME=VALUE"},
           {"--resource", "disks=two", "--resource needs NAME=AMOUNT"},
           {"--env", "SURELY_NOT_SET", "is not set"},
           {"--name", "two words", "--name"},
           {"--colour", "red", "--colour"}}) {
    EXPECT_TRUE(refuses({"head", "--state", folder / "s", "--listen", "127.0.0.1:0", flag, value},
                        2, words));
  }
  EXPECT_TRUE(
      refuses({"head", "--state", folder / "s", "--listen", "127.0.0.1:99999"}, 2, "--listen"));
  EXPECT_TRUE(
      refuses({"head", "--state", "/proc/none", "--listen", "127.0.0.1:0"}, 2, "cannot write in"));
  EXPECT_TRUE(refuses({"nodes"}, 2, "TUNED_CLUSTER"));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST(Tickets, TheFirstFormatOpensAlsoAsMailAndEditorsLeaveIt) {
  const Ticket ticket = Ticket::parse(
      "\xEF\xBB\xBF# A comment\r\n\r\n  tuned-ticket 1\r\nholder admin\r\n"
      "address\t127.0.0.1:4000 \r\nhead-key " +
          std::string(64, '1') + "\r\nsecret-key " + std::string(64, '2'),
      "test");
  EXPECT_EQ(ticket.head.address, "127.0.0.1:4000");
  EXPECT_EQ(ticket.head.public_key, std::string(32, '\x11'));
  EXPECT_EQ(ticket.keys.secret_key, std::string(32, '\x22'));
}

}  // namespace
}  // namespace tuned::testing
