#pragma once

#include <memory>
#include <unordered_set>
#include <utility>
#include <vector>

#include "runtime/client/connection/outcome.hpp"

namespace tuned::runtime {

/// The calls to an actor or a pool that wait for futures, and so have not reached its channel.
class HeldCalls {
 public:
  void add(std::shared_ptr<detail::Outcome> call) { calls_.insert(std::move(call)); }
  void remove(const std::shared_ptr<detail::Outcome>& call) { calls_.erase(call); }
  [[nodiscard]] std::size_t size() const { return calls_.size(); }
  void fail(const Error& why) {
    for (const auto& call : std::exchange(calls_, {})) call->fail(why);
  }

  /// Marks the call that stands for the constructor, for which all others wait.
  void set_constructor(const std::shared_ptr<detail::Outcome>& call) { constructor_ = call; }
  [[nodiscard]] bool holds_constructor() const { return calls_.contains(constructor_.lock()); }
  /// As Source::add_inputs().
  void add_inputs(std::vector<std::shared_ptr<detail::Outcome>>& inputs) const {
    if (holds_constructor()) inputs.push_back(constructor_.lock());
  }

 private:
  std::unordered_set<std::shared_ptr<detail::Outcome>> calls_;
  std::weak_ptr<detail::Outcome> constructor_;
};

}  // namespace tuned::runtime
