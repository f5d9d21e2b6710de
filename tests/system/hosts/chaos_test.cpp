// A grid search, channels and dependent work, through random kills and cuts. TUNED_CHAOS_FAULTS
// says how many, TUNED_CHAOS_KINDS narrows them to some of the names in chaos_plan.cpp, and
// --gtest_random_seed picks the plan.
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "tests/system/hosts/chaos_cluster.hpp"
#include "tests/system/hosts/on_hosts.hpp"
#include "tests/system/hosts/programs/chaos.hpp"

namespace tuned::testing::chaos {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

/// The search gets so many more steps before each fault, and again during it. So it is at work
/// whenever one falls, and cannot end before the last, however slow or fast the machine is.
constexpr int stride = 3;
constexpr int pause_ms = 25;

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

fs::path results_file(const std::string& search, int trial) {
  const std::string digits = std::to_string(trial);
  return fs::path("tuned_results") / search / "trials" /
         (std::string(6 - digits.size(), '0') + digits) / "result.json";
}

/// Counts the rows of a running search.
class Progress {
 public:
  Progress(const Host& desk, std::string search) : desk_(desk), search_(std::move(search)) {}

  [[nodiscard]] std::ptrdiff_t rows(int steps_allowed) {
    std::ptrdiff_t rows = whole_trials_ * iterations;
    const int trials_allowed = (steps_allowed / iterations + 1) * width;
    for (int trial = whole_trials_; trial < trials_allowed; ++trial) {
      const auto own = std::ranges::count(desk_.read(results_file(search_, trial)), '\n');
      if (trial == whole_trials_ && own == iterations) ++whole_trials_;
      rows += own;
    }
    return rows;
  }

 private:
  const Host& desk_;
  std::string search_;
  int whole_trials_ = 0;
};

/// A trial's result.json, less its times.
std::vector<json> rows_of(const Host& desk, const std::string& search, int trial) {
  std::vector<json> rows;
  std::istringstream lines(desk.read(results_file(search, trial)));
  for (std::string line; std::getline(lines, line);) {
    json& row = rows.emplace_back(json::parse(line));
    row.erase("time_total_s");
    row.erase("timestamp");
  }
  return rows;
}

void expect_the_same_rows(const Host& desk, int trials) {
  std::set<json> configs;
  for (int trial = 0; trial < trials; ++trial) {
    const std::vector<json> calm = rows_of(desk, "calm", trial);
    ASSERT_EQ(calm.size(), iterations);
    for (int iteration = 0; const json& row : calm) {
      EXPECT_EQ(row.at("training_iteration"), ++iteration);
    }
    configs.insert(calm.front().at("config"));
    EXPECT_EQ(rows_of(desk, "stormy", trial), calm) << "trial " << trial;
  }
  EXPECT_EQ(configs.size(), trials);
  const fs::directory_iterator folders(desk.outside("tuned_results/stormy/trials"));
  EXPECT_EQ(std::distance(folders, {}), trials);
}

class Chaos : public OnHosts {};

TEST_F(Chaos, AGridSearchEndsAsIfNothingHadHappened) {
  const auto seed = static_cast<std::uint32_t>(GTEST_FLAG_GET(random_seed));
  const std::vector<Fault> faults =
      plan(seed, std::stoul(setting("TUNED_CHAOS_FAULTS", "12")), setting("TUNED_CHAOS_KINDS", ""));
  std::cout << "seed " << seed << ": " << count_by_kind(faults) << std::endl;
  const int waves = (static_cast<int>(faults.size()) * 2 + 1) * stride / iterations + 1;
  const auto patience_to_end = 3 * patience + std::chrono::seconds(waves);

  ChaosCluster cluster(network(), "climber");
  int steps = 0;
  const auto allow_more = [&] { cluster.allow(steps += stride); };
  Progress progress(cluster.desk(), "stormy");
  const auto goes_on = [&] {
    const auto before = progress.rows(steps);
    allow_more();
    const auto has_news = [&] { return !cluster.all_run() || progress.rows(steps) > before; };
    return eventually(has_news, 3 * patience) && cluster.all_run();
  };

  Process& channels = cluster.start_channels();
  cluster.start_search("stormy", waves, pause_ms);
  ASSERT_TRUE(goes_on()) << cluster.describe();
  EXPECT_THAT(cluster.leftovers(), ::testing::Not(::testing::IsEmpty()));
  const auto start = std::chrono::steady_clock::now();
  for (int number = 1; const Fault& fault : faults) {
    const auto since = std::chrono::steady_clock::now() - start;
    std::cout << std::chrono::duration<double>(since).count() << " s: fault " << number++ << ", "
              << name_of(fault.kind) << ", at " << progress.rows(steps) << " rows" << std::endl;
    std::this_thread::sleep_for(fault.delay);
    cluster.suffer(fault, allow_more);
    ASSERT_TRUE(goes_on()) << cluster.describe();
  }
  cluster.allow(waves * iterations);
  ASSERT_TRUE(eventually([&] { return !cluster.program().running(); }, patience_to_end))
      << cluster.describe();
  expect_ok(cluster.program());
  cluster.desk().write("calm", "");
  expect_ok(channels);
  std::cout << channels.out();
  const std::string stormy = cluster.program().out();
  std::vector<std::string> left;
  // The head waits a while for a program that was killed as it restarted.
  static_cast<void>(eventually([&] { return (left = cluster.leftovers()).empty(); }, 3 * patience));
  EXPECT_THAT(left, ::testing::IsEmpty());

  cluster.start_search("calm", waves, 0);
  ASSERT_EQ(cluster.program().wait(patience_to_end), 0) << cluster.describe();
  EXPECT_EQ(stormy, cluster.program().out());
  expect_the_same_rows(cluster.desk(), waves * width);
}

TEST_F(Chaos, DependentWorkWithLargeResultsEndsAsIfNothingHadHappened) {
  const auto seed = static_cast<std::uint32_t>(GTEST_FLAG_GET(random_seed));
  const std::vector<Fault> faults =
      plan(seed, std::stoul(setting("TUNED_CHAOS_FAULTS", "9")), setting("TUNED_CHAOS_KINDS", ""));
  std::cout << "seed " << seed << ": " << count_by_kind(faults) << std::endl;

  ChaosCluster cluster(network(), "weaver");
  int steps = 0;
  const auto allow_more = [&] { cluster.allow(++steps); };
  const auto goes_on = [&] {
    allow_more();
    const std::string line = "step " + std::to_string(steps) + '\n';
    const auto has_news = [&] {
      return !cluster.all_run() || cluster.program().out().ends_with(line);
    };
    return eventually(has_news, 3 * patience) && cluster.all_run();
  };

  cluster.start_dataflow(2 * static_cast<int>(faults.size()) + 2);
  ASSERT_TRUE(goes_on()) << cluster.describe();
  for (const Fault& fault : faults) {
    std::cout << name_of(fault.kind) << " after step " << steps << std::endl;
    std::this_thread::sleep_for(fault.delay);
    cluster.suffer(fault, allow_more);
    ASSERT_TRUE(goes_on()) << cluster.describe();
  }
  allow_more();
  ASSERT_TRUE(eventually([&] { return !cluster.program().running(); }, 3 * patience))
      << cluster.describe();
  expect_ok(cluster.program());
  std::vector<std::string> left;
  static_cast<void>(eventually([&] { return (left = cluster.leftovers()).empty(); }, 3 * patience));
  EXPECT_THAT(left, ::testing::IsEmpty());
}

}  // namespace
}  // namespace tuned::testing::chaos
