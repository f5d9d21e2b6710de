// One user takes all that they can, and another's work goes on.
#include <arpa/inet.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "net/address.hpp"
#include "net/local/hello.hpp"
#include "runtime/auth/ticket.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/extension/context.hpp"
#include "runtime/proto/convert.hpp"
#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;
using Bytes = std::vector<char>;

constexpr std::size_t mib = std::size_t{1} << 20U;

std::size_t put_and_get(std::size_t bytes) { return connect().put(Bytes(bytes)).get().size(); }

class Hoard {
 public:
  explicit Hoard(const Bytes& /*ballast*/ = {}) {}

  int keep(std::size_t bytes) {
    refs_.push_back(connect().put(Bytes(bytes, 'x')));
    return static_cast<int>(refs_.size());
  }
  /// The code and the text of the error that ends it.
  std::pair<int, std::string> keep_all(std::size_t bytes) try {
    while (true) keep(bytes);
  } catch (const Error& error) {
    return {static_cast<int>(error.code()), error.what()};
  }
  void release() { refs_.clear(); }
  [[nodiscard]] int count() const { return static_cast<int>(refs_.size()); }

  using Methods = tuned::Methods<&Hoard::keep, &Hoard::keep_all, &Hoard::release, &Hoard::count>;

 private:
  std::vector<Ref<Bytes>> refs_;
};

/// Actors that have started, until one is refused in those words.
std::vector<Actor<Hoard>> spawn_until(const Cluster& user, const std::string& words) {
  std::vector<Actor<Hoard>> actors;
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, words, [&] {
    while (actors.size() < 400) {
      const auto actor = user.spawn<Hoard>({.resources = {.cpus = 0}});
      actor.call<&Hoard::count>().get(patience);
      actors.push_back(actor);
    }
  }));
  return actors;
}

void limit_descriptors(const Process& daemon, rlim_t count) {
  const rlimit limit{count, count};
  ASSERT_EQ(::prlimit(daemon.pid(), RLIMIT_NOFILE, &limit, nullptr), 0);
}

bool can_work(const Cluster& user) {
  return user.submit({.resources = {.cpus = 0}}, put_and_get, mib).get(patience) == mib;
}

TEST(UserBounds, ActorsLeaveTheHeadsDescriptorsToOthers) {
  TestCluster daemons(std::vector<TestNode>{});
  limit_descriptors(daemons.daemon("head"), 256);
  const fs::path alices = daemons.add_user("alice");
  auto actors = spawn_until(connect(alices), "ulimit -n");
  EXPECT_EQ(actors.size(), 11U);
  for (int more = 0; more < 4; ++more)
    EXPECT_EQ(spawn_until(connect(alices), "ulimit -n").size(), 0U);
  EXPECT_TRUE(can_work(connect(daemons.add_user("bob"))));
  EXPECT_EQ(daemons.command_as(alices, {"jobs"}).status, 0);
  EXPECT_THAT(daemons.logs(), Not(HasSubstr("takes no work")));
}

TEST(UserBounds, WorkersHaveOneOnceTheAdminIsNotAlone) {
  TestCluster daemons({}, {"--user-workers", "2"});
  const Cluster admin = connect(daemons.ticket());
  std::vector<Actor<Hoard>> own;
  for (int i = 0; i < 3; ++i) {
    own.push_back(admin.spawn<Hoard>({.resources = {.cpus = 0}}));
    EXPECT_EQ(own.back().call<&Hoard::count>().get(patience), 0);
  }
  const Cluster alice = connect(daemons.add_user("alice"));
  EXPECT_EQ(spawn_until(admin, "--user-workers").size(), 0U);
  EXPECT_EQ(spawn_until(alice, "bound of 2 workers on head").size(), 2U);
  EXPECT_TRUE(eventually([&] { return spawn_until(alice, "--user-workers").size() == 2; }));
}

TEST(UserBounds, LinksToAStoreTheRelayAndTheHeadShareOne) {
  TestCluster daemons({}, {"--user-descriptors", "20"});
  const fs::path alices = daemons.add_user("alice");
  const Cluster alice = connect(alices);
  detail::Connection& connection = *detail::Access::of(alice)->connection;
  const net::Endpoint store = connection.home_store();
  std::vector<std::unique_ptr<runtime::StoreClient>> clients;
  const auto use = [&](const net::Endpoint& route) {
    clients.push_back(std::make_unique<runtime::StoreClient>(route, connection.user_keys()));
    static_cast<void>(clients.back()->list("nothing", ""));
  };
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "--user-descriptors", [&] {
    while (clients.size() < 20) use(store);
  }));
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "--user-descriptors",
                     [&] { use({.address = store.address, .public_key = store.public_key}); }));
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "--user-descriptors",
                     [&] { use(connection.route_to({.public_key = store.public_key})); }));

  const runtime::Ticket ticket = runtime::Ticket::read(alices);
  std::vector<std::unique_ptr<detail::Connection>> jobs;
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "--user-descriptors", [&] {
    while (jobs.size() < 40)
      jobs.push_back(std::make_unique<detail::Connection>(ticket.head, ticket.keys));
  }));
  EXPECT_EQ(daemons.command_as(daemons.add_user("bob"), {"jobs"}).status, 0);
  for (const auto& job : jobs) job->leave();
  EXPECT_TRUE(eventually([&] { return daemons.command_as(alices, {"jobs"}).status == 0; }));
}

TEST(UserBounds, WorkThatWaitsLeavesTheHeadsMemoryToOthers) {
  TestCluster daemons({}, {"--user-head-memory", "1M"});
  const fs::path alices = daemons.add_user("alice");
  const Cluster alice = connect(alices);
  std::vector<Actor<Hoard>> waiting;
  const auto add = [&] {
    waiting.push_back(alice.spawn<Hoard>({.resources = {.cpus = 1}}, Bytes(30'000)));
  };
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "--user-head-memory", [&] {
    while (waiting.size() < 40) add();
  }));
  EXPECT_GT(waiting.size(), 10U);
  EXPECT_TRUE(can_work(connect(daemons.add_user("bob"))));
  EXPECT_EQ(daemons.command_as(alices, {"jobs"}).status, 0);
  for (const auto& actor : waiting) actor.kill();
  add();
}

TEST(UserBounds, UnansweredQuestionsLeaveTheHeadsMemoryToOthers) {
  TestCluster daemons({}, {"--user-head-memory", "100K"});
  const Cluster alice = connect(daemons.add_user("alice"));
  const PlacementGroup group = alice.reserve({.bundles = {{.cpus = 1}}});
  Future<void> last;
  for (int i = 0; i < 1000; ++i) last = group.ready();
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "--user-head-memory", [&] { last.get(patience); }));
  EXPECT_TRUE(can_work(connect(daemons.add_user("bob"))));
  daemons.add_node({.name = "late", .cpus = 1});
  EXPECT_TRUE(eventually([&] {
    return !throws(ErrorCode::limit_exceeded, "", [&] { group.ready().get(patience); });
  }));
}

TEST(UserBounds, PinsLeaveANodesMemoryToOthers) {
  TestCluster daemons({}, {"--object-memory", "8M"});
  const Cluster alice = connect(daemons.add_user("alice"));
  detail::Connection& connection = *detail::Access::of(alice)->connection;
  const auto pin = [&] {
    proto::Launch launch;
    for (int i = 0; i < 10'000; ++i) launch.add_files()->set_hash(net::to_hex(net::random_id()));
    connection.store(connection.home_store())->pin(launch, connection.references().process(), "");
  };
  int lists = 0;
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "--user-object-memory", [&] {
    for (; lists < 20; ++lists) pin();
  }));
  EXPECT_EQ(lists, 13);
  EXPECT_TRUE(can_work(connect(daemons.add_user("bob"))));
}

TEST(UserBounds, CallsThatWaitInTheRelayLeaveTheHeadsMemoryToOthers) {
  TestCluster daemons({}, {"--user-head-memory", "10M"});
  const Cluster alice = connect(daemons.add_user("alice"));
  detail::Connection& connection = *detail::Access::of(alice)->connection;
  daemons.add_node({.name = "halted", .cpus = 1});
  proto::ToHead list;
  list.mutable_list_stores();
  const net::Key halted = connection.head().ask(list).stores(1).public_key();
  ASSERT_EQ(::kill(daemons.daemon("halted").pid(), SIGSTOP), 0);

  net::Loop loop;
  std::vector<net::CloseReason> endings;
  std::vector<std::shared_ptr<net::Link>> calls;
  for (int i = 0; i < 4; ++i) {
    const auto& call = calls.emplace_back(
        net::dial(loop, connection.route_to({.public_key = halted}), connection.user_keys()));
    call->start({.on_close = [&](const net::CloseReason& why) { endings.push_back(why); }});
    call->send(std::string(4 * mib, 'x'), net::Flush::now);
  }
  EXPECT_TRUE(eventually([&] {
    loop.run_once(std::chrono::seconds(0));
    return endings.size() >= 2;
  }));
  ASSERT_EQ(::kill(daemons.daemon("halted").pid(), SIGCONT), 0);
  EXPECT_EQ(endings.size(), 2U);
  for (const net::CloseReason& why : endings) {
    EXPECT_EQ(why.kind, net::CloseReason::Kind::over_limit);
    EXPECT_THAT(why.text, HasSubstr("--user-head-memory"));
  }
  EXPECT_TRUE(can_work(connect(daemons.add_user("bob"))));
}

net::Fd connect_on_loopback(const std::string& address) {
  net::Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in place{.sin_family = AF_INET,
                          .sin_port = htons(net::Address::parse(address).port),
                          .sin_addr = {htonl(INADDR_LOOPBACK)}};
  EXPECT_EQ(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place), 0);
  return socket;
}

TEST(UserBounds, ConnectionsThatShowNoKeyLeaveTheHeadsDescriptorsToUsers) {
  TestCluster daemons(std::vector<TestNode>{});
  limit_descriptors(daemons.daemon("head"), 256);
  const fs::path alices = daemons.add_user("alice");
  const runtime::Ticket ticket = runtime::Ticket::read(alices);
  detail::Connection over_tcp(
      {.address = ticket.head.address, .public_key = ticket.head.public_key}, ticket.keys);
  const net::Endpoint store = over_tcp.home_store();
  std::vector<net::Fd> silent;
  for (int i = 0; i < 300; ++i) {
    silent.push_back(connect_on_loopback(ticket.head.address));
    silent.push_back(net::connect_local(store));
  }
  const auto count_open = [&silent] {
    return std::ranges::count_if(silent, [](const net::Fd& socket) {
      pollfd end{.fd = socket.get(), .events = POLLRDHUP};
      return ::poll(&end, 1, 0) == 0;
    });
  };
  EXPECT_TRUE(eventually([&] { return count_open() <= 16; }));
  EXPECT_GT(count_open(), 0);
  EXPECT_TRUE(can_work(connect(alices)));
  EXPECT_TRUE(eventually([&] { return count_open() == 0; }));
  proto::ToHead list;
  list.mutable_list_nodes();
  EXPECT_EQ(over_tcp.head().ask(list).nodes_size(), 1);
  over_tcp.leave();
}

/// Writes until it cannot.
void fill(const std::string& place) {
  const fs::path file = place == "home" ? fs::path(variable("HOME")) / "big" : fs::path("big");
  std::ofstream out(file);
  if (place == "unnamed") fs::remove(file);
  for (const std::string block(mib, 'x'); out << block << std::flush;) {
  }
  throw std::runtime_error("cannot write");
}

/// The node `small` has a file system of its own, with as much room as both users' code takes.
class SmallDisk : public ::testing::Test {
 protected:
  void SetUp() override {
    if (::unshare(CLONE_NEWNS) != 0 || ::mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) != 0) {
      GTEST_SKIP() << "this user may not mount";
    }
    daemons.emplace(std::vector<TestNode>());
    fs::create_directories(disk = daemons->state("small"));
    ASSERT_EQ(::mount("tmpfs", disk.c_str(), "tmpfs", 0, "size=2g,nr_inodes=4000,mode=755"), 0);
    daemons->add_node({.name = "small", .cpus = 3, .flags = {"--object-memory", "8M"}});
    alice = connect(alices = daemons->add_user("alice"));
    bob = connect(daemons->add_user("bob"));
    alices_hoard = alice->spawn<Hoard>({.resources = {.cpus = 1}});
    bobs_hoard = bob->spawn<Hoard>({.resources = {.cpus = 1}});
    ASSERT_EQ(alices_hoard->call<&Hoard::count>().get(patience), 0);
    ASSERT_EQ(bobs_hoard->call<&Hoard::keep>(mib).get(patience), 1);
    const fs::space_info space = fs::space(disk);
    const std::string size = "size=" + std::to_string(2 * (space.capacity - space.free) + 64 * mib);
    ASSERT_EQ(::mount("", disk.c_str(), "", MS_REMOUNT, size.c_str()), 0);
    ASSERT_EQ(bobs_hoard->call<&Hoard::keep>(mib).get(patience), 2);
  }
  void TearDown() override {
    if (daemons) daemons->stop();
    ::umount2(disk.c_str(), MNT_DETACH);
  }

  void expect_room_for_bob() {
    EXPECT_GT(bobs_hoard->call<&Hoard::keep>(10 * mib).get(patience), 2);
    EXPECT_EQ(bob->submit({}, put_and_get, mib).get(patience), mib);
    EXPECT_THAT(daemons->logs(), Not(HasSubstr("takes no work")));
  }

  [[nodiscard]] Finished search(const std::string& command, const std::string& more = {}) const {
    std::ofstream(folder / "search.yaml") << "command: [sh, -c, '" << command << "']\n" << more;
    return daemons->command_as(alices, {"run", folder / "search.yaml"});
  }

  std::optional<TestCluster> daemons;
  TemporaryFolder folder;
  fs::path disk, alices;
  std::optional<Cluster> alice, bob;
  std::optional<Actor<Hoard>> alices_hoard, bobs_hoard;
};

TEST_F(SmallDisk, ObjectsLeaveItToOthers) {
  for (const std::size_t bytes : {20 * mib, mib}) {
    const auto [code, text] = alices_hoard->call<&Hoard::keep_all>(bytes).get(patience);
    EXPECT_EQ(code, static_cast<int>(ErrorCode::limit_exceeded));
    EXPECT_THAT(text, HasSubstr("--user-disk"));
  }
  expect_room_for_bob();
  alices_hoard->call<&Hoard::release>().get(patience);
  EXPECT_TRUE(eventually([&] {
    alices_hoard->call<&Hoard::keep_all>(mib).get(patience);
    return alices_hoard->call<&Hoard::count>().get(patience) > 10;
  }));
}

TEST_F(SmallDisk, ShippedFilesLeaveItToOthers) {
  std::ofstream(folder / "data") << std::string(fs::space(disk).free * 3 / 4, 'x');
  for (int tries = 0; tries < 4; ++tries) {
    EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "--user-disk", [&] {
      return alice->submit({.env = {.files = {folder / "data"}}}, node_name).get(patience);
    }));
  }
  expect_room_for_bob();
}

TEST_F(SmallDisk, ATaskThatFillsItIsEndedAndItsFileRemoved) {
  for (const std::string place : {"own", "unnamed", "home"}) {
    SCOPED_TRACE(place);
    EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "--user-disk",
                       [&] { alice->submit({}, fill, place).get(patience); }));
    if (place != "home") EXPECT_EQ(alices_hoard->call<&Hoard::count>().get(patience), 0);
    EXPECT_TRUE(eventually([&] { return fs::space(disk).free > 32 * mib; }));
  }
  expect_room_for_bob();
}

TEST_F(SmallDisk, ATrialThatFillsItFailsByItsOwnFault) {
  for (const char* command :
       {"cat /dev/zero > big; echo loss=1", "seq 9000 | xargs touch; sleep 1000"}) {
    const Finished ended = search(command);
    EXPECT_NE(ended.status, 0);
    EXPECT_THAT(ended.out + ended.err, HasSubstr("has reached their bound"));
    EXPECT_THAT(ended.out + ended.err, Not(HasSubstr("no failure of the trial")));
    EXPECT_EQ(alices_hoard->call<&Hoard::count>().get(patience), 0);
  }
  expect_room_for_bob();
  EXPECT_EQ(search("echo loss=1").status, 0);
}

TEST_F(SmallDisk, FoldersThatFillItAreRemoved) {
  const Finished ended = search("cd && seq 9000 | sed s,$,/inner, | xargs mkdir -p; sleep 1000");
  EXPECT_THAT(ended.out + ended.err, HasSubstr("has reached their bound"));
  EXPECT_TRUE(eventually([&] {
    struct statvfs space {};
    return ::statvfs(disk.c_str(), &space) == 0 && space.f_ffree > 1800;
  }));
  expect_room_for_bob();
  const Finished cleaned = search("rm -r ~/* && echo loss=1");
  EXPECT_EQ(cleaned.status, 0) << cleaned.out << cleaned.err;
}

TEST_F(SmallDisk, AUserWhoseFilesAreAtTheBoundCanRunATrialThatRemovesThem) {
  const Finished ended = search("cd && for n in $(seq 9000); do : > $n; done; sleep 1000");
  EXPECT_THAT(ended.out + ended.err, HasSubstr("has reached their bound"));
  const Finished cleaned = search("sleep 0.3; rm -f ~/*; echo loss=1");
  EXPECT_EQ(cleaned.status, 0) << cleaned.err;
}

TEST_F(SmallDisk, ThatSomethingElseFillsIsStillTheNodesFault) {
  std::ofstream(disk / "other") << std::string(fs::space(disk).free, 'x');
  EXPECT_TRUE(
      eventually([&] { return daemons->logs().find("takes no work") != std::string::npos; }));
  EXPECT_EQ(alices_hoard->call<&Hoard::count>().get(patience), 0);
}

}  // namespace
}  // namespace tuned::testing
