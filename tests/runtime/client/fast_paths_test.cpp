// What has to hold where calls are frequent, tasks are quick, or objects follow each other.
#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>
#include <map>
#include <numeric>
#include <set>

#include "runtime/client/tasks/batch_size.hpp"
#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;

enum class Step { note, crash, dawdle, await_go, say_go };

/// A worker starts the thread that hands tasks back with its first batch.
bool has_had_a_batch() {
  return std::ranges::any_of(fs::directory_iterator("/proc/self/task"), [](const fs::path& thread) {
    std::string name;
    std::ifstream(thread / "comm") >> name;
    return name == "tuned-followers";
  });
}

/// One function for all, since only tasks of one function share a batch.
int take_step(Step step, const std::string& folder, int number) {
  static const int log = ::open((folder + "/log").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (::write(log, &number, sizeof number) != sizeof number) std::abort();
  // Seldom, since looking is not quick.
  static bool is_batched = false;
  if (!is_batched && number % 101 == 100 && has_had_a_batch()) {
    is_batched = true;
    touch(folder + "/batched");
  }
  if (step == Step::crash) static_cast<void>(std::raise(SIGKILL));
  if (step == Step::dawdle) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  if (step == Step::say_go) touch(folder + "/go");
  return step != Step::await_go || appears(folder + "/go") ? number : -1;
}

class QuickTasks : public ::testing::Test {
 protected:
  void TearDown() override { EXPECT_TRUE(fs::exists(folder_ / "batched")) << "no batch formed"; }

  /// Gives the number of the last.
  std::size_t submit(Step step, int count = 1) {
    while (count-- > 0) {
      futures_.push_back(connect().submit(options_, take_step, step, (folder_ / "").string(),
                                          static_cast<int>(futures_.size())));
    }
    return futures_.size() - 1;
  }

  [[nodiscard]] std::map<std::size_t, int> runs() const {
    std::ifstream log(folder_ / "log");
    std::map<std::size_t, int> counts;
    for (int number = 0; log.read(reinterpret_cast<char*>(&number), sizeof number);) {
      ++counts[static_cast<std::size_t>(number)];
    }
    return counts;
  }

  TemporaryFolder folder_;
  /// Only a worker on this host gets batches.
  NodeInfo node_ = [] {
    const std::vector<NodeInfo> nodes = connect().nodes();
    return nodes.size() == 1 ? nodes.front() : *std::ranges::find(nodes, "a", &NodeInfo::name);
  }();
  TaskOptions options_{.resources = {.cpus = 0.5}, .placement = {.node = node_.id}};
  std::vector<Future<int>> futures_;
};

TEST_F(QuickTasks, EachRunsOnceAndGetsItsOwnAnswer) {
  submit(Step::note, 5000);
  for (std::size_t at = 0; at < futures_.size(); ++at) ASSERT_EQ(futures_[at].get(), at);
  EXPECT_EQ(runs().size(), futures_.size());
  EXPECT_EQ(fs::file_size(folder_ / "log"), futures_.size() * sizeof(int));
}

TEST_F(QuickTasks, NoneWaitsBehindALongOne) {
  submit(Step::note, 2000);
  const std::size_t waiter = submit(Step::await_go);
  submit(Step::say_go);
  submit(Step::note, 2000);
  EXPECT_EQ(get_all(futures_)[waiter], waiter);
  EXPECT_EQ(fs::file_size(folder_ / "log"), futures_.size() * sizeof(int));
}

TEST_F(QuickTasks, ThoseThatWaitForAnEarlierOneNeverTakeItsWorker) {
  submit(Step::note, 2000);
  submit(Step::dawdle);
  submit(Step::say_go);
  submit(Step::await_go, 1000);
  for (std::size_t at = 0; at < futures_.size(); ++at) ASSERT_EQ(futures_[at].get(), at);
}

TEST_F(QuickTasks, ACrashCostsOnlyTheOneThatRanAndRepeatsNone) {
  std::set<std::size_t> crashes;
  for (int round = 0; round < 4; ++round) {
    submit(Step::note, 1000);
    crashes.insert(submit(Step::crash));
  }
  submit(Step::note, 1000);
  wait_all(futures_);
  const std::map<std::size_t, int> counts = runs();
  for (std::size_t at = 0; at < futures_.size(); ++at) {
    if (crashes.contains(at)) {
      EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "SIGKILL", [&] { futures_[at].get(); }));
    } else {
      ASSERT_EQ(futures_[at].get(), at);
    }
    ASSERT_EQ(counts.at(at), 1) << at;
  }
}

TEST_F(QuickTasks, OneThatIsCancelledBehindALongOneNeverRunsAndHarmsNoOther) {
  options_.resources.cpus = node_.total.cpus;
  const std::size_t before = submit(Step::note, 2000);
  const std::size_t waiter = submit(Step::await_go);
  const std::size_t unwanted = submit(Step::note);
  submit(Step::note, 100);
  futures_[before].get();
  EXPECT_TRUE(futures_[unwanted].cancel());
  touch(folder_ / "go");
  wait_all(futures_);
  EXPECT_EQ(futures_[waiter].get(), waiter);
  EXPECT_FALSE(runs().contains(unwanted));
  EXPECT_EQ(runs().size(), futures_.size() - 1);
}

TEST(RepeatedTasks, SeeEachChangeOfTheEnvironmentAndOfTheirOptions) {
  static std::string entry = "IN_PLACE=1";
  ::putenv(entry.data());
  const auto read = [](const TaskOptions& options = {}) {
    return connect().submit(options, variable, "IN_PLACE").get();
  };
  EXPECT_EQ(read() + read(), "11");
  entry.back() = '2';
  EXPECT_EQ(read(), "2");
  EXPECT_EQ(read({.env = {.vars = {{"IN_PLACE", "3"}}}}), "3");
  EXPECT_EQ(read({.env = {.inherit = {"*", "!IN_PLACE"}}}), "(unset)");
  const Cluster inner = connect().in_namespace("inner", {.vars = {{"IN_PLACE", "4"}}});
  EXPECT_EQ(inner.submit({}, variable, "IN_PLACE").get(), "4");
  EXPECT_EQ(read(), "2");
}

TEST(FrequentCalls, KeepTheirOrderFromSeveralThreadsAndEndWithACrash) {
  const Actor<Counter> counter = connect().spawn<Counter>({});
  {
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&counter] {
        for (int call = 0, last = 0; call < 1000; ++call) {
          const int total = counter.call<&Counter::add>(1).get();
          ASSERT_GT(total, std::exchange(last, total));
        }
      });
    }
  }
  const Future<int> last = counter.call<&Counter::add>(0);
  EXPECT_TRUE(eventually([&] { return last.ready(); }));  // With no thread waiting for it.
  EXPECT_EQ(last.get(), 3000);
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "my last words",
                     [&] { counter.call<&Counter::crash>().get(); }));
}

TEST(SuccessiveObjects, KeepTheirValuesWhateverWasFreedBefore) {
  using Bytes = std::vector<std::uint8_t>;
  const Cluster cluster = connect();
  const auto sum = [](std::span<const std::uint8_t> bytes) {
    return std::accumulate(bytes.begin(), bytes.end(), std::size_t{0});
  };
  constexpr std::size_t usual = 3'000'000;
  const Ref<Bytes> kept = cluster.put(Bytes(usual, 100));
  std::uint8_t value = 0;
  for (const std::size_t size : {usual, usual, usual, usual - 1, usual, usual + 1, usual + 1}) {
    const Ref<Bytes> passing = cluster.put(Bytes(size, ++value));
    EXPECT_TRUE(passing.get() == Bytes(size, value)) << int{value};
  }
  for (const std::size_t last_part : {usual, usual, std::size_t{5}, 2 * usual}) {
    const std::vector<Bytes> parts{Bytes(70'000, ++value), Bytes(usual, 1),
                                   Bytes(last_part, value)};
    EXPECT_TRUE(cluster.put(parts).get() == parts) << int{value};
  }

  // One that another process has seen lasts with its scope, and so does its memory.
  const Ref<Bytes> sent =
      cluster
          .submit(
              {}, [](const Ref<Bytes>& ref) { return ref; }, cluster.put(Bytes(usual, 7)))
          .get();
  const Ref<Bytes> next = cluster.put(Bytes(usual, 8));
  EXPECT_EQ(cluster.submit({}, sum, sent).get(), 7 * usual);
  EXPECT_EQ(cluster.submit({}, sum, next).get(), 8 * usual);
  EXPECT_EQ(cluster.submit({}, sum, kept).get(), 100 * usual);
}

TEST(SuccessiveObjects, ArriveWholeWhenSeveralThreadsCopyThem) {
  std::vector<std::uint8_t> bytes(17'000'003);
  for (std::size_t round = 0; round < 3; ++round) {
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      bytes[at] = static_cast<std::uint8_t>((at + round) % 251);
    }
    EXPECT_TRUE(connect().put(bytes).get() == bytes) << round;
  }
}

TEST(SuccessiveObjects, LeaveAForkedChildItsView) {
  using Bytes = std::vector<std::uint8_t>;
  std::optional<Ref<Bytes>> first = connect().put(Bytes(3'000'000, 1));
  const std::span<const std::uint8_t> view = first->view();
  const pid_t child = ::fork();
  if (child == 0) ::_exit(std::raise(SIGSTOP) + view[2'000'000]);
  int status = 0;
  ASSERT_EQ(::waitpid(child, &status, WUNTRACED), child);
  first.reset();
  const Ref<Bytes> second = connect().put(Bytes(3'000'000, 2));
  ::kill(child, SIGCONT);
  ASSERT_EQ(::waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 1);
}

TEST(BatchSize, GrowsWithQuickTasksUpToAWorkersShareAndFallsBackToOne) {
  runtime::BatchSize size;
  EXPECT_EQ(size.for_next(1000, 2), 1);
  for (int task = 0; task < 99; ++task) size.on_quick_task();
  EXPECT_EQ(size.for_next(1000, 2), 100);
  EXPECT_EQ(size.for_next(7, 4), 2);
  for (int task = 0; task < 4; ++task) size.on_slow_task();
  EXPECT_EQ(size.for_next(1000, 2), 1);
}

TEST(BatchSize, IsOneForAWhileAfterACancel) {
  runtime::BatchSize size;
  for (int task = 0; task < 99; ++task) size.on_quick_task();
  size.on_cancel();
  for (int task = 0; task < 1000; ++task) ASSERT_EQ(size.for_next(1000, 2), 1);
  EXPECT_EQ(size.for_next(1000, 2), 100);
}

}  // namespace
}  // namespace tuned::testing
