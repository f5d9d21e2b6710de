// Durable actors and cancelling, while nodes and the head are lost or drain.
#include <sys/resource.h>

#include <sstream>

#include "tests/runtime/client/actors/account.hpp"
#include "tests/runtime/client/flow/samples.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/system/hosts/programs/depositor.hpp"

namespace tuned::testing {
namespace {

constexpr std::size_t mib = std::size_t{1} << 20U;

/// Has an object from its constructor, and two in its state, of which one is inside another.
class Archivist {
 public:
  explicit Archivist(const std::string& given) : given_bytes_(given.size()) {}

  void fill() {
    const Cluster cluster = connect();
    object_ = cluster.put(large('o'));
    box_ = cluster.put(std::pair(large('b'), cluster.put(large('i'))));
  }
  [[nodiscard]] std::size_t bytes() const {
    return given_bytes_ + object_.get().size() + box_.get().second.get().size();
  }
  /// Whether another node than its own has all four objects. It reads only that node's store.
  [[nodiscard]] bool is_backed_up_on(const std::string& name) const {
    detail::Connection& connection = detail::or_own(nullptr);
    std::vector<proto::Reference> objects{connection.worker()->setup().actor().handles(0)};
    detail::StringSink state;
    detail::encode(state, std::tuple(object_, box_, box_.get().second));
    for (const auto& hold : state.holds()) objects.push_back(hold->thing());
    proto::ToHead list;
    list.mutable_list_nodes();
    const proto::Reply reply = connection.head().ask(list);
    for (const proto::NodeRow& node : reply.nodes()) {
      if (!node.alive() || node.name() != name) continue;
      const net::Endpoint store = runtime::from_proto(node.store());
      try {
        for (const proto::Reference& object : objects) {
          static_cast<void>(connection.store(store)->get({object.id(), object.scope(), store}));
        }
        return true;
      } catch (const Error&) {
        return false;
      }
    }
    return false;
  }

  void serialize(auto& archive) { archive(object_, box_); }
  using Methods = tuned::Methods<&Archivist::fill, &Archivist::bytes, &Archivist::is_backed_up_on>;

 private:
  std::size_t given_bytes_;
  Ref<std::string> object_;
  Ref<std::pair<std::string, Ref<std::string>>> box_;
};

class DurableFaults : public ::testing::Test {
 protected:
  explicit DurableFaults(const std::vector<std::string>& head_flags = {})
      : daemons(two_nodes(), head_flags) {}

  /// It needs a CPU, so it is on `a` or `b`.
  [[nodiscard]] Actor<Account> spawn(ActorOptions options = {}) const {
    options.resources.cpus = 1;
    options.durable = true;
    return cluster.spawn<Account>(options);
  }

  static std::string node_of(const Actor<Account>& account) {
    return account.call<&Account::where>().get(patience);
  }

  /// A call may reach the lost process before its caller has heard of the loss.
  static int total_after_a_loss(const Actor<Account>& account) {
    wait_all(std::vector{account.call<&Account::total>()}, patience);
    return total_of(account);
  }

  void restart_head() {
    daemons.kill("head");
    daemons.restart_head();
  }

  /// It is on `a`, like the result that its constructor takes.
  [[nodiscard]] Actor<Archivist> spawn_archivist() const {
    const Future<std::string> given = cluster.submit({.placement = {.node = "a"}}, large, 'g');
    wait_all(std::array{given}, patience);
    const auto blocker = spawn({.placement = {.node = "b"}});
    EXPECT_EQ(node_of(blocker), "b");
    auto archivist = cluster.spawn<Archivist>({.resources = {.cpus = 1}, .durable = true}, given);
    archivist.call<&Archivist::fill>().get(patience);
    return archivist;
  }

  static bool gets_backed_up_on(const Actor<Archivist>& archivist, const std::string& node) {
    return eventually(
        [&] { return archivist.call<&Archivist::is_backed_up_on>(node).get(patience); });
  }

  static std::size_t bytes_after_a_loss(const Actor<Archivist>& archivist) {
    wait_all(std::vector{archivist.call<&Archivist::bytes>()}, patience);
    return archivist.call<&Archivist::bytes>().get(patience);
  }

  void expect_drains_to_fail_no_call(int threads) {
    const auto account = spawn({.max_restarts = 1, .max_concurrency = threads});
    std::vector<Future<int>> calls;
    for (int drain = 0; drain < 2; ++drain) {
      const std::string node = node_of(account);
      daemons.daemon(node).signal(SIGTERM);
      ASSERT_TRUE(eventually([&] {
        for (int i = 0; i < 20; ++i) calls.push_back(account.call<&Account::add>(1));
        return !daemons.daemon(node).running();
      }));
      EXPECT_NE(node_of(account), node);
      daemons.add_node({.name = "spare-" + std::to_string(drain)});
    }
    std::vector<int> totals = get_all(calls, patience);
    if (threads > 1) std::ranges::sort(totals);
    for (int expected = 0; const int total : totals) ASSERT_EQ(total, ++expected);
    EXPECT_EQ(cluster.actors().at(0).restarts, 0);
    crash(account);
    EXPECT_EQ(total_of(account), calls.size());
  }

  TemporaryFolder folder;
  TestCluster daemons;
  Cluster cluster = connect(daemons.ticket());
};

TEST_F(DurableFaults, TheStateAndItsObjectsOutliveTheNode) {
  const auto account = spawn();
  account.call<&Account::keep>(cluster.spawn<Counter>({.placement = {.node = "head"}}), mib);
  account.call<&Account::add>(5).get(patience);
  daemons.kill(node_of(account));
  EXPECT_EQ(total_after_a_loss(account), 5);
  EXPECT_EQ(account.call<&Account::use_handles>().get(patience), mib + 1);
}

TEST_F(DurableFaults, SoDoItsConstructorsObjectsAndInnerOnesAfterARestartOfTheHead) {
  const auto archivist = spawn_archivist();
  restart_head();
  daemons.kill("a");
  EXPECT_EQ(bytes_after_a_loss(archivist), 3 * large_bytes);
}

TEST_F(DurableFaults, LostCopiesOfItsObjectsAreReplaced) {
  const auto archivist = spawn_archivist();
  daemons.kill("b");
  ASSERT_TRUE(gets_backed_up_on(archivist, "head"));
  restart_head();
  ASSERT_TRUE(gets_backed_up_on(archivist, "head"));
  daemons.add_node({.name = "c"});
  ASSERT_TRUE(gets_backed_up_on(archivist, "c"));

  daemons.kill("a");
  EXPECT_EQ(bytes_after_a_loss(archivist), 3 * large_bytes);
  daemons.add_node({.name = "d"});
  ASSERT_TRUE(gets_backed_up_on(archivist, "d"));
  restart_head();
  daemons.kill("c");
  EXPECT_EQ(bytes_after_a_loss(archivist), 3 * large_bytes);
}

TEST_F(DurableFaults, ADrainMovesItAndFailsNoCall) { expect_drains_to_fail_no_call(1); }

TEST_F(DurableFaults, NorOneThatWaitsForAThread) { expect_drains_to_fail_no_call(3); }

TEST_F(DurableFaults, WhileTheHeadIsAwayOnlySafeStateIsShown) {
  const auto account = spawn();
  account.call<&Account::add>(1).get(patience);
  daemons.kill("head");
  EXPECT_EQ(total_of(account), 1);
  const auto change = account.call<&Account::add>(1);
  const auto seen = account.call<&Account::total>();
  account.call<&Account::hold>(folder / "ran", folder / "ran");
  ASSERT_TRUE(appears(folder / "ran"));
  EXPECT_FALSE(change.ready() || seen.ready());
  daemons.restart_head();
  EXPECT_EQ(seen.get(patience), 2);
  restart_head();
  crash(account);
  EXPECT_EQ(total_of(account), 2);
}

TEST_F(DurableFaults, OnesOnTheHeadsOwnNodeOutliveTheHead) {
  const Placement home{.node = "head"};
  const auto plain = cluster.spawn<Account>({.placement = home, .durable = true});
  const auto detached = cluster.spawn<Account>(
      {.name = "bank", .placement = home, .detached = true, .durable = true});
  plain.call<&Account::keep>(cluster.spawn<Counter>({.placement = {.node = "a"}}), mib);
  plain.call<&Account::add>(1).get(patience);
  detached.call<&Account::add>(2).get(patience);
  restart_head();
  EXPECT_EQ(total_after_a_loss(plain), 1);
  EXPECT_EQ(plain.call<&Account::use_handles>().get(patience), mib + 1);
  EXPECT_EQ(total_after_a_loss(cluster.find<Account>("bank")), 2);

  detached.kill();
  EXPECT_EQ(total_of(cluster.spawn<Account>({.name = "bank", .detached = true, .durable = true})),
            0);
}

TEST_F(DurableFaults, ALargeStateOutlivesTheHeadAndGoesWithItsActor) {
  const auto account = spawn({.placement = {.node = "a"}});
  account.call<&Account::fill>(32 * mib).get(patience);
  restart_head();
  crash(account);
  EXPECT_EQ(account.call<&Account::ballast>().get(patience), 32 * mib);
  account.kill();
  ASSERT_TRUE(daemons.stop());
  std::ostringstream journal;
  journal << std::ifstream(daemons.state("head") / "journal.db").rdbuf();
  EXPECT_EQ(journal.view().find(std::string(64, 'f')), std::string::npos);
}

TEST_F(DurableFaults, AHeadThatCannotWriteItsJournalConfirmsNoSave) {
  const auto account = spawn();
  account.call<&Account::add>(1).get(patience);
  const auto limit_files_to = [this](rlim_t bytes) {
    const rlimit limit{bytes, RLIM_INFINITY};
    return ::prlimit(daemons.daemon("head").pid(), RLIMIT_FSIZE, &limit, nullptr) == 0;
  };
  ASSERT_TRUE(limit_files_to(2 * mib));
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "journal",
                     [&] { account.call<&Account::fill>(4 * mib).get(patience); }));
  ASSERT_TRUE(limit_files_to(RLIM_INFINITY));
  ASSERT_TRUE(eventually([&] { return daemons.logs().find("up to date") != std::string::npos; }));
  EXPECT_EQ(account.call<&Account::add>(1).get(patience), 2);
  restart_head();
  crash(account);
  EXPECT_EQ(total_of(account), 2);
}

TEST_F(DurableFaults, CallsAndCancelsGoOnThroughOneFaultAfterAnother) {
  Depositor depositor(cluster);
  const auto book = [&] {
    ActorInfo info;
    EXPECT_TRUE(eventually([&] { return (info = cluster.actors().at(0)).alive; }));
    return info;
  };
  for (int round = 0; round < 3; ++round) {
    const ActorInfo before = book();
    ASSERT_GT(before.pid, 0);
    ::kill(before.pid, SIGKILL);
    ASSERT_TRUE(eventually([&] { return book().pid != before.pid; }));
    restart_head();
  }
  EXPECT_EQ(depositor.finish(), "");
}

TEST_F(DurableFaults, CancelReturnsThoughTheActorsNodeIsLost) {
  const auto account = cluster.spawn<Account>({.placement = {.node = "b"}});
  const auto call = account.call<&Account::watch>(folder / "started", folder / "stopped");
  const int process =
      eventually([&] { return cluster.actors().at(0).alive; }) ? cluster.actors().at(0).pid : 0;
  ASSERT_TRUE(appears(folder / "started"));
  daemons.kill("b");
  ASSERT_TRUE(eventually([&] { return is_gone(process); }));
  EXPECT_FALSE(call.cancel());
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "", [&] { call.get(patience); }));
}

TEST_F(DurableFaults, CancelGivesUpOnASilentActorWhichStopsOnceItHears) {
  const auto account = cluster.spawn<Account>({.placement = {.node = "a"}});
  const auto call = account.call<&Account::watch>(folder / "started", folder / "stopped");
  ASSERT_TRUE(appears(folder / "started"));
  daemons.kill("head");  // Only the head can wake an actor whose one thread is busy.
  EXPECT_FALSE(call.cancel());
  daemons.restart_head();
  EXPECT_TRUE(throws(ErrorCode::cancelled, "", [&] { call.get(patience); }));
  EXPECT_TRUE(appears(folder / "stopped"));
}

class DurableBounds : public DurableFaults {
 protected:
  DurableBounds() : DurableFaults({"--user-head-memory", "8MiB"}) {}
};

TEST_F(DurableBounds, AStateCountsAgainstItsUsersMemoryAtTheHead) {
  daemons.add_user("other");  // The admin alone has no bounds.
  const auto first = spawn();
  const auto second = spawn();
  for (int i = 0; i < 3; ++i) first.call<&Account::fill>(5 * mib).get(patience);
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "--user-head-memory",
                     [&] { second.call<&Account::fill>(4 * mib).get(patience); }));
  first.kill();
  EXPECT_EQ(second.call<&Account::ballast>().get(patience), 4 * mib);
}

}  // namespace
}  // namespace tuned::testing
