// What every seeded story needs: its random choices, its promises, and the seeds to run.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tuned::simulation {

/// Throws std::logic_error with `promise` unless it `holds`.
inline void require(bool holds, std::string_view promise, std::string_view detail = {}) {
  if (holds) return;
  throw std::logic_error(std::string("broken: ").append(promise).append(". ").append(detail));
}

/// What has happened, added up over seeds, to show that the promises were put to the test.
using Tally = std::map<std::string, int>;

class Seeded {
 public:
  Seeded(std::uint64_t seed, Tally& tally) : random_(seed), tally_(tally) {}

  [[nodiscard]] std::uint64_t number() { return random_(); }
  [[nodiscard]] std::size_t index(std::size_t size) { return number() % size; }
  [[nodiscard]] int below(int bound) {
    return static_cast<int>(index(static_cast<std::size_t>(bound)));
  }
  [[nodiscard]] bool one_in(int times) { return below(times) == 0; }
  void count(const std::string& what) { ++tally_[what]; }

 private:
  std::mt19937_64 random_;
  Tally& tally_;
};

/// Runs `story` for TUNED_SEEDS, which is one seed, or FIRST-LAST. Over many seeds, each of
/// `events` has to happen.
inline void run_seeds(const std::function<void(std::uint64_t, Tally&)>& story,
                      const std::vector<std::string>& events) {
  const char* setting = std::getenv("TUNED_SEEDS");
  std::istringstream text(setting != nullptr ? setting : "1-300");
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  char dash = 0;
  text >> first;
  if (!(text >> dash >> last)) last = first;
  Tally tally;
  for (std::uint64_t seed = first; seed <= last; ++seed) {
    try {
      story(seed, tally);
    } catch (const std::exception& error) {
      FAIL() << error.what() << "\nTo replay it: TUNED_SEEDS=" << seed;
    }
  }
  for (const auto& [what, times] : tally) std::cout << what << ": " << times << '\n';
  if (last - first < 200) return;
  for (const std::string& what : events) {
    EXPECT_GT(tally[what], 0) << "it never came to this: " << what;
  }
}

}  // namespace tuned::simulation
