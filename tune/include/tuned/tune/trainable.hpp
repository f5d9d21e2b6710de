#pragma once

#include <concepts>
#include <tuned/tune/detail/entries.hpp>
#include <tuned/tune/trial.hpp>
#include <utility>

namespace tuned::tune {

/// The code that trials run, and the data that they share. Cheap to copy.
class Trainable {
 public:
  Trainable() = default;
  explicit Trainable(detail::Recipe recipe) : recipe_(std::move(recipe)) {}

 private:
  friend class detail::Run;

  detail::Recipe recipe_;
};

/// From `f(Trial&, const Shared&...)`, which reports, or returns the metric as a double. `shared`
/// is copied here and now, belongs to one run alone, and travels once to each node. A Ref<T> stands
/// for its value. A parameter `std::span<const E>` reads a shared `std::vector<E>` without a copy.
template <class F, class... Shared>
Trainable trainable(F function, const Shared&... shared) {
  return Trainable(detail::function_recipe(function, shared...));
}

/// From a class with `T(Trial&, const Shared&...)` and `Metrics step()`, and optionally
/// `save(folder) const` and `load(folder)`. A non-zero metric "done" ends the trial.
template <class T, class... Shared>
  requires requires(T& model) { model.step(); }
Trainable trainable(const Shared&... shared) {
  return Trainable(detail::class_recipe<T>(shared...));
}

}  // namespace tuned::tune
