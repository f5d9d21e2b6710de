// Durable actors, through crashes of their own. tests/system/recovery has the other faults.
#include "tests/runtime/client/actors/account.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {
namespace {

constexpr std::size_t large_bytes = 100'000;

class DurableActors : public ::testing::Test {
 protected:
  [[nodiscard]] Actor<Account> spawn(std::size_t ballast_bytes = 0, int threads = 1) const {
    return cluster.spawn<Account>({.max_concurrency = threads, .durable = true}, ballast_bytes);
  }

  [[nodiscard]] int live_actors() const {
    return static_cast<int>(std::ranges::count(cluster.actors(), true, &ActorInfo::alive));
  }

  TemporaryFolder folder;
  Cluster cluster = connect();
};

TEST_F(DurableActors, KeepWhatWasAnsweredAndRestartWithoutLimitByDefault) {
  const auto account = spawn();
  for (int round = 1; round <= 5; ++round) {
    EXPECT_EQ(account.call<&Account::add>(1).get(patience), round);
    crash(account);
  }
  EXPECT_TRUE(throws(ErrorCode::failed, "15",
                     [&] { return account.call<&Account::add_and_throw>(10).get(patience); }));
  crash(account);
  EXPECT_EQ(total_of(account), 15);
}

TEST_F(DurableActors, KeepToAGivenMaxRestarts) {
  const auto account = cluster.spawn<Account>({.max_restarts = 1, .durable = true});
  crash(account);
  EXPECT_EQ(total_of(account), 0);
  crash(account);
  EXPECT_TRUE(throws(ErrorCode::unavailable, "SIGKILL", [&] { return total_of(account); }));
}

TEST_F(DurableActors, NoAnswerInABatchWithACrashShowsWhatIsLost) {
  for (const int threads : {1, 4}) {
    for (const std::size_t bytes : {std::size_t{0}, large_bytes}) {
      const auto account = spawn(bytes, threads);
      std::vector<Future<int>> calls;
      for (int i = 0; i < 1000; ++i) {
        calls.push_back(account.call<&Account::add>(1));
        calls.push_back(account.call<&Account::total>());
      }
      int shown = calls.front().get(patience);
      crash(account);
      for (const Future<int>& call : calls) {
        try {
          shown = std::max(shown, call.get(patience));
        } catch (const Error& error) {
          EXPECT_EQ(error.code(), ErrorCode::outcome_unknown);
        }
      }
      EXPECT_THAT(total_of(account), ::testing::AllOf(::testing::Ge(shown), ::testing::Le(1000)));
    }
  }
}

TEST_F(DurableActors, ConstMethodsCostNoSaveAndQueuedCallsShareOne) {
  const auto account = spawn(std::size_t{4} << 20U);
  account.call<&Account::add>(1).get(patience);
  const int saves = account.call<&Account::saves>().get(patience);
  for (int i = 0; i < 20; ++i) EXPECT_EQ(total_of(account), 1);
  EXPECT_EQ(account.call<&Account::saves>().get(patience), saves);

  account.call<&Account::hold>(folder / "started", folder / "go");
  std::vector<Future<int>> calls(500);
  for (Future<int>& call : calls) call = account.call<&Account::add>(1);
  touch(folder / "go");
  EXPECT_EQ(get_all(calls, patience).back(), 501);
  EXPECT_LT(account.call<&Account::saves>().get(patience) - saves, 100);
}

TEST_F(DurableActors, AnAnswerDoesNotWaitBehindALongCall) {
  for (const std::size_t bytes : {std::size_t{0}, large_bytes}) {
    const auto account = spawn(bytes);
    std::vector<Future<int>> calls(50);
    for (Future<int>& call : calls) call = account.call<&Account::add>(1);
    const auto endless =
        account.call<&Account::add_slowly>(1, folder / "started", folder / "never");
    EXPECT_EQ(calls.back().get(patience), 50);
    EXPECT_FALSE(endless.ready());
    account.kill();
  }
}

TEST_F(DurableActors, OnThreadsAConstAnswerWaitsForTheChangeThatItHasSeen) {
  const auto account = spawn(0, 3);
  const auto slow = account.call<&Account::add_slowly>(7, folder / "started", folder / "go");
  ASSERT_TRUE(appears(folder / "started"));
  const auto seen = account.call<&Account::total>();
  // It runs beside the slow one, which could be waiting for it.
  const auto other = account.call<&Account::add_slowly>(0, folder / "other", folder / "other");
  ASSERT_TRUE(appears(folder / "other"));
  EXPECT_FALSE(seen.ready() || other.ready());
  touch(folder / "go");
  EXPECT_EQ(seen.get(patience), 7);
  crash(account);
  EXPECT_EQ(total_of(account), 7);
}

TEST_F(DurableActors, ASaveThatFailsFailsEachCallUntilOneSucceeds) {
  const auto account = spawn();
  account.call<&Account::add>(1).get(patience);
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "no saving today",
                     [&] { account.call<&Account::refuse_saves>(true).get(patience); }));
  EXPECT_TRUE(
      throws(ErrorCode::outcome_unknown, "could not be saved", [&] { return total_of(account); }));
  account.call<&Account::refuse_saves>(false).get(patience);
  EXPECT_EQ(total_of(account), 1);
}

TEST_F(DurableActors, HandlesInTheStateStayGoodAndAreFreedWithIt) {
  const auto account = spawn();
  account.call<&Account::keep>(cluster.spawn<Counter>({}), large_bytes).get(patience);
  for (std::size_t round = 1; round <= 3; ++round) {
    crash(account);
    EXPECT_EQ(account.call<&Account::use_handles>().get(patience), large_bytes + round);
  }
  account.call<&Account::keep>(cluster.spawn<Counter>({}, 10), 0).get(patience);
  EXPECT_EQ(account.call<&Account::use_handles>().get(patience), 11);
  EXPECT_TRUE(eventually([&] { return live_actors() == 2; }));
  account.kill();
  EXPECT_TRUE(eventually([&] { return live_actors() == 0; }));
}

/// Its `save` is not cereal's.
class Unsavable {
 public:
  int next() { return ++count_; }
  void save(const auto& /*path*/) { ++count_; }
  using Methods = tuned::Methods<&Unsavable::next>;

 private:
  int count_ = 0;
};

/// Its `serialize` is meant for an archive that follows pointers.
struct Pointing {
  int next() { return ++count; }
  void serialize(auto& archive) { archive(cereal::make_nvp("count", count), place); }

  int count = 0;
  int* place = nullptr;
  using Methods = tuned::Methods<&Pointing::next>;
};

TEST_F(DurableActors, AClassThatCannotBeSavedIsRefusedOnlyIfItIsToBeDurable) {
  EXPECT_EQ(cluster.spawn<Unsavable>({}).call<&Unsavable::next>().get(patience), 1);
  EXPECT_EQ(cluster.spawn<Pointing>({}).call<&Pointing::next>().get(patience), 1);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "serialize",
                     [&] { return cluster.spawn<Unsavable>({.durable = true}); }));
  EXPECT_TRUE(throws(ErrorCode::failed, "int* cannot", [&] {
    return cluster.spawn<Pointing>({.durable = true}).call<&Pointing::next>().get(patience);
  }));
}

struct Stillborn {
  explicit Stillborn(const std::filesystem::path& starts) {
    std::ofstream(starts, std::ios::app) << '.';
    static_cast<void>(std::raise(SIGKILL));
  }
  int next() { return ++count; }
  void serialize(auto& archive) { archive(count); }

  int count = 0;
  using Methods = tuned::Methods<&Stillborn::next>;
};

TEST_F(DurableActors, OneThatCrashesAtEachStartIsGivenUp) {
  const auto actor = cluster.spawn<Stillborn>({.durable = true}, folder / "starts");
  EXPECT_TRUE(throws(ErrorCode::unavailable, "SIGKILL",
                     [&] { return actor.call<&Stillborn::next>().get(patience); }));
  EXPECT_EQ(std::filesystem::file_size(folder / "starts"), 3);
}

}  // namespace
}  // namespace tuned::testing
