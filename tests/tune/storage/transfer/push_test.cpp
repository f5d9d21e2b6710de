#include <csignal>
#include <future>
#include <iostream>

#include "runtime/auth/ticket.hpp"
#include "tests/runtime/store/cutting_proxy.hpp"
#include "tests/support/sanitizers.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/tune/experiment/run_test.hpp"

namespace tuned::testing {
namespace {

using tune::trainable;

constexpr std::size_t mib = std::size_t{1} << 20U;
/// More than one connection through the proxy can carry.
constexpr std::size_t large = 13 * mib;

/// No two of its chunks are alike.
std::string pattern(std::size_t size) {
  std::string text(size, '.');
  for (std::size_t at = 0; at + 32 < size; at += 4096) {
    const std::string mark = '\n' + std::to_string(at);
    text.replace(at, mark.size(), mark);
  }
  return text;
}

double peak_mib(const std::string& pid) {
  for (const std::string& line : lines_of("/proc/" + pid + "/status")) {
    if (line.starts_with("VmHWM:")) return std::stod(line.substr(6)) / 1024;
  }
  throw std::runtime_error("process " + pid + " is gone");
}

/// A node that accepts no connection, so that its files pass through the head.
TestNode hidden(const std::string& name, int cpus = 1) {
  return {.name = name, .cpus = cpus, .flags = {"--relay-only", "--tcp-only"}};
}

class Push : public ::testing::Test {
 protected:
  void TearDown() override { is_stalled = false; }

  /// With a proxy between this program and the head, as a user whom a root node gives a Unix id.
  Cluster connect_through_cuts(std::function<void()> before_cut = [] {}) {
    runtime::Ticket ticket = runtime::Ticket::read(daemons.add_user("ada"));
    proxy.emplace(ticket.head.address, 6 * mib, std::move(before_cut));
    ticket.head = {.address = proxy->address(), .public_key = ticket.head.public_key};
    ticket.write(folder / "ticket");
    return connect(folder / "ticket");
  }

  /// The first large transfer hangs for as long as `is_stalled`.
  Cluster connect_through_a_stall() {
    return connect_through_cuts(
        [this] { EXPECT_TRUE(eventually([this] { return !is_stalled; })); });
  }

  tune::Results run(const Cluster& cluster, const tune::Trainable& what, tune::Options options) {
    options.name = "x";
    options.storage = folder.path();
    options.quiet = true;
    return tune::run(cluster, what, {}, options);
  }

  TemporaryFolder folder;
  fs::path home = folder / "x/trials/000000";
  TestCluster daemons{{hidden("a", 2)}};
  std::atomic<bool> is_stalled = true;
  std::optional<CuttingProxy> proxy;
};

TEST_F(Push, CutLinksCostNoAttemptInEitherDirection) {
  const auto work = [](Trial& trial) {
    if (trial.attempt() == 0) {
      trial.report({{"loss", 1}}, [](const fs::path& to) { write_text(to / "w", pattern(large)); });
      std::raise(SIGKILL);
    }
    write_text("model", pattern(large));
    std::cout << pattern(large);
    trial.report({{"loss", text_of(trial.checkpoint().value() / "w") == pattern(large) ? 0 : 9}});
  };
  const auto no_halves = [this] {
    for (const char* name : {"model", "checkpoint_000001/w"}) {
      EXPECT_TRUE(!fs::exists(home / name) || fs::file_size(home / name) == large) << name;
    }
  };
  const auto trial =
      run(connect_through_cuts(no_halves), trainable(work), {.max_failures = 1}).best();
  EXPECT_EQ(trial.attempts, 2) << "one for the crash";
  EXPECT_THAT(column_of(trial, "loss"), ElementsAre(1, 0));
  for (const char* name : {"model", "stdout.log", "checkpoint_000001/w"}) {
    EXPECT_TRUE(text_of(home / name) == pattern(large)) << name;
  }
  EXPECT_GE(proxy->cuts(), 7);
  EXPECT_THAT(names_in(home, ".tuned"), ElementsAre());
}

TEST_F(Push, AHeadThatIsSlowWhileALinkIsCutCostsNoAttempt) {
  const auto work = [](Trial& /*trial*/) {
    write_text("model", pattern(large));
    return 0;
  };
  const Cluster cluster = connect_through_cuts([this] {
    if (proxy->cuts() == 1) daemons.daemon("head").signal(SIGSTOP);
  });
  auto running = std::async(std::launch::async, [&] { return run(cluster, trainable(work), {}); });
  ASSERT_TRUE(eventually([&] { return proxy->cuts() == 1; }));
  EXPECT_EQ(running.wait_for(std::chrono::seconds(3)), std::future_status::timeout);
  daemons.daemon("head").signal(SIGCONT);
  EXPECT_EQ(running.get().best().attempts, 1);
}

TEST_F(Push, AFileThatDoesNotMatchItsHashComesAgain) {
  const auto work = [](Trial& trial) {
    std::cout << (scope_above(trial.dir()) / "trial-0-0").native();
    write_text("model", pattern(large));
    return 0;
  };
  const auto spoil = [this] {
    std::fstream(text_of(home / "stdout.log") + "/model", std::ios::in | std::ios::out) << '!';
  };
  EXPECT_EQ(run(connect_through_cuts(spoil), trainable(work), {}).best().attempts, 1);
  EXPECT_TRUE(text_of(home / "model") == '!' + pattern(large).substr(1));
}

TEST_F(Push, ALogThatIsRewrittenOnItsNodeLosesNothingThatHadArrived) {
  const auto work = [](Trial& /*trial*/, const fs::path& log) {
    std::cout << "old\n";
    if (!eventually([&] { return text_of(log) == "old\n"; })) return 1;
    std::ofstream("/dev/stdout") << "new and longer\n";
    return 0;
  };
  run(connect(daemons.ticket()), trainable(work, home / "stdout.log"), {});
  EXPECT_THAT(text_of(home / "stdout.log"),
              AllOf(::testing::StartsWith("old\n"), ::testing::EndsWith("]\nnew and longer\n")));
}

TEST_F(Push, OneTrialsStalledCheckpointHoldsUpNoOtherTrial) {
  const auto work = [](Trial& trial, const fs::path& marks) {
    if (trial.id() > 0 && !eventually([&] { return fs::exists(marks / "stalled"); })) return;
    const std::size_t size = trial.id() == 0 ? large : 100;
    trial.report({{"loss", 1}}, [&](const fs::path& to) { write_text(to / "w", pattern(size)); });
  };
  const Cluster cluster = connect_through_cuts([this] {
    write_text(folder / "stalled", "");
    EXPECT_TRUE(eventually([this] { return !is_stalled; }));
  });
  std::vector<int> order;
  const auto hook = [&](const tune::TrialResult& trial) {
    EXPECT_TRUE(trial.checkpoint);
    order.push_back(trial.id);
    if (trial.id == 3) is_stalled = false;
  };
  run(cluster, trainable(work, folder.path()), {.num_samples = 4, .after_sync = hook});
  EXPECT_THAT(order, ::testing::UnorderedElementsAre(0, 1, 2, 3));
  EXPECT_EQ(order.back(), 0);
}

TEST_F(Push, ACheckpointWrittenOnALostNodeIsThereOnAnother) {
  const auto work = [](Trial& trial) {
    if (trial.checkpoint()) {
      trial.report({{"loss", std::stod(text_of(*trial.checkpoint() / "deep/w"))}});
      return;
    }
    trial.report({{"loss", 1}}, [](const fs::path& to) { write_text(to / "deep/w", "42"); });
    trial.report({{"loss", 2}}, [](const fs::path& to) { write_text(to / "w", pattern(large)); });
  };
  const Cluster cluster = connect_through_a_stall();
  auto running = std::async(std::launch::async, [&] { return run(cluster, trainable(work), {}); });
  ASSERT_TRUE(eventually([&] { return proxy->cuts() == 1; }));
  daemons.daemon("a").signal(SIGKILL);
  daemons.daemon("a").wait();
  std::error_code ignored;
  fs::remove_all(daemons.state("a"), ignored);
  daemons.add_node(hidden("b"));
  const tune::TrialResult trial = running.get().best();  // While the second one is still stalled.
  EXPECT_EQ(trial.node, "b");
  EXPECT_THAT(column_of(trial, "loss"), ElementsAre(1, 42));
  EXPECT_THAT(names_in(home, "checkpoint"), ElementsAre("checkpoint_000001"));
  EXPECT_THAT(names_in(home, ".tuned"), ElementsAre());
}

TEST_F(Push, ANodeThatIsLostAfterItsTrialHasReturnedIsNoticedToo) {
  const auto work = [](Trial& trial) {
    write_text("model", trial.attempt() == 0 ? pattern(large) : "second");
    return 0;
  };
  const Cluster cluster = connect_through_a_stall();
  auto running = std::async(std::launch::async, [&] { return run(cluster, trainable(work), {}); });
  ASSERT_TRUE(eventually([&] { return proxy->cuts() == 1; }));
  daemons.daemon("a").signal(SIGKILL);
  daemons.add_node(hidden("b"));
  is_stalled = false;
  ASSERT_EQ(running.wait_for(patience), std::future_status::ready) << "it went on trying";
  EXPECT_EQ(running.get().best().node, "b");
  EXPECT_EQ(text_of(home / "model"), "second");
}

TEST_F(Push, TwoGibibytesPassThroughTheRelayInBoundedMemory) {
  if (is_sanitized) GTEST_SKIP() << "ASan keeps freed memory, so peaks say nothing";
  static constexpr std::uintmax_t size = std::uintmax_t{2} << 30U;
  if (fs::space(folder.path()).available < 2 * size) GTEST_SKIP() << "it needs 4 GiB of disk";
  // Only an eighth of that goes the other way, which is still twice the bound.
  const auto work = [](Trial& trial) {
    if (!trial.checkpoint()) {
      trial.report({{"loss", 2}}, [](const fs::path& to) {
        write_text(to / "w", "");
        fs::resize_file(to / "w", size / 8);
      });
      throw std::runtime_error("once more");
    }
    if (fs::file_size(*trial.checkpoint() / "w") != size / 8) throw std::runtime_error("cut short");
    trial.report({{"loss", 1}}, [](const fs::path& to) {
      write_text(to / "w", "");
      fs::resize_file(to / "w", size - 3);
      std::ofstream(to / "w", std::ios::app) << "end";
    });
    return tune::Metrics{{"peak", peak_mib("self")}};
  };
  const auto trial = run(connect(daemons.ticket()), trainable(work), {.max_failures = 1}).best();
  std::string end;
  std::ifstream(trial.checkpoint.value() / "w").seekg(size - 3) >> end;
  EXPECT_EQ(end, "end");
  const std::map<std::string, double> peaks{
      {"worker", trial.metrics.at("peak")},
      {"node", peak_mib(std::to_string(daemons.daemon("a").pid()))},
      {"head", peak_mib(std::to_string(daemons.daemon("head").pid()))},
      {"program", peak_mib("self")}};
  for (const auto& [process, peak] : peaks) {
    std::cout << process << ": " << peak << " MiB\n";
    EXPECT_LT(peak, 128) << process;
  }
}

}  // namespace
}  // namespace tuned::testing
