// Shared by the schedulers that rank the trials which have reached one iteration.
#pragma once

#include <compare>
#include <cstddef>
#include <deque>
#include <optional>
#include <set>
#include <tuned/tune/scheduler.hpp>
#include <utility>

namespace tuned::tune::detail {

struct RungEntry {
  double cost = 0;  ///< Never NaN.
  int trial_id = 0;

  friend auto operator<=>(const RungEntry&, const RungEntry&) = default;
};

/// The trials that have reached one iteration, parted into the best one in `factor` and the rest.
class Rung {
 public:
  explicit Rung(double factor) : factor_(factor) {}

  void add(RungEntry standing) {
    (is_leader(standing) ? leaders_ : rest_).insert(standing);
    const auto count = static_cast<double>(leaders_.size() + rest_.size());
    const auto places = static_cast<std::size_t>(count / factor_);
    if (leaders_.size() > places) rest_.insert(leaders_.extract(std::prev(leaders_.end())));
    if (leaders_.size() < places) leaders_.insert(rest_.extract(rest_.begin()));
  }

  [[nodiscard]] bool is_leader(RungEntry standing) const {
    return !leaders_.empty() && standing <= *leaders_.rbegin();
  }

  /// The worst cost among the leaders; while there are too few for any to lead, the best of all.
  /// Needs one trial.
  [[nodiscard]] double cut_off() const {
    return leaders_.empty() ? rest_.begin()->cost : leaders_.rbegin()->cost;
  }

 private:
  double factor_;
  std::set<RungEntry> leaders_;
  std::set<RungEntry> rest_;
};

/// For a scheduler that decides on many orders at once, and is asked for them one by one.
[[nodiscard]] inline std::optional<Order> take_first(std::deque<Order>& orders) {
  if (orders.empty()) return std::nullopt;
  Order order = std::move(orders.front());
  orders.pop_front();
  return order;
}

}  // namespace tuned::tune::detail
