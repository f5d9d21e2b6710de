#pragma once

#include <exception>
#include <optional>
#include <string>
#include <unordered_set>
#include <variant>
#include <vector>

#include "tune/search/proposer.hpp"

namespace tuned::tune::detail {

/// An experiment's searcher, reached by messages alone, so that it can work on another thread.
class SearcherDriver {
 public:
  struct Started {
    int trial_id = 0;
    Params params;
    std::optional<int> cloned_from;
    bool is_outside = false;  ///< As in TrialResult.
  };
  using Event = std::variant<Started, Report, TrialResult>;

  struct Post {
    std::vector<Event> events;
    bool asks = false;  ///< Requests the next trial's parameters.
  };

  struct Answer {
    std::optional<Params> point;
    bool waits = false;      ///< The searcher has no point until the next event.
    int trials_left = 0;     ///< With `point`.
    bool has_an_end = true;  ///< Otherwise `trials_left` only reflects max_trials().
    std::string note;
    std::exception_ptr failure;  ///< What the searcher threw.
  };

  /// `setup` must outlive it.
  SearcherDriver(const Setup& setup, std::unique_ptr<Searcher> searcher)
      : proposer_(setup, std::move(searcher)) {}

  [[nodiscard]] Answer handle(const Post& post) noexcept;

 private:
  void hear(const Event& event);

  Proposer proposer_;
  std::unordered_set<int> outside_;
};

}  // namespace tuned::tune::detail
