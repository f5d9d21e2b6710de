#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuned/tune/searcher.hpp>
#include <unordered_set>

#include "tune/space/combinations.hpp"

namespace tuned::tune::detail {

constexpr std::uint64_t max_trials = 10'000'000;

/// `count` as an int. Throws where it is above max_trials.
[[nodiscard]] int checked_num_trials(std::uint64_t count);

/// Puts what holds for every searcher around one: the budget, grids, and no point twice.
class Proposer {
 public:
  /// `setup` must outlive it.
  Proposer(const Setup& setup, std::unique_ptr<Searcher> searcher);

  /// The next trial's parameters, or nothing for now. Throws where the searcher leaves the space.
  [[nodiscard]] std::optional<Params> propose();
  /// The next trial starts, or did in an earlier run.
  void on_start(const Params& params);

  [[nodiscard]] Searcher& searcher() { return *searcher_; }
  /// How many trials there will be, as far as is known.
  [[nodiscard]] int num_trials() const { return std::max(budget_, started_); }
  [[nodiscard]] bool is_exhausted() const { return started_ >= budget_; }
  /// Why num_trials() is less than was asked for, or nothing.
  [[nodiscard]] const std::string& note() const { return note_; }

 private:
  [[nodiscard]] Params completed(Params params, const Params& given) const;
  [[nodiscard]] Params untried_point() const;

  const Setup& setup_;
  std::unique_ptr<Searcher> searcher_;
  Combinations grid_;
  Combinations points_;
  bool unique_;  ///< Whether no point may be tried twice.
  std::unordered_set<std::string> tried_;
  int budget_ = 0;
  int started_ = 0;
  std::string note_;
};

}  // namespace tuned::tune::detail
