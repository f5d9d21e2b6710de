#pragma once

#include <optional>
#include <tuned/tune/searcher.hpp>
#include <vector>

#include "tune/search/model/crash_map.hpp"

namespace tuned::tune::detail {

/// One request for a point, with all that a method may use to answer it.
class SuggestContext {
 public:
  /// What it is given must outlive it.
  SuggestContext(const Setup& setup, const Encoding& encoding, const History& history,
                 const Request& request, Draws draws);

  [[nodiscard]] const Encoding& encoding() const { return encoding_; }
  [[nodiscard]] const History& history() const { return history_; }
  [[nodiscard]] int trial_id() const { return trial_id_; }
  [[nodiscard]] Draws& draws() { return draws_; }
  [[nodiscard]] const std::vector<Sample>& samples() const { return samples_; }
  /// The samples with a finite cost, the best first. While failures keep coming, those count too,
  /// as middling, or a model would keep sending trials into the failing region.
  [[nodiscard]] const std::vector<Sample>& ranking();

  [[nodiscard]] bool is_given(std::size_t axis) const { return !std::isnan(given_[axis]); }
  /// Makes `point` a valid point of the space, with the request's given values. A parameter that
  /// has come to apply gets a random value.
  void settle(Point& point);
  [[nodiscard]] Point random_point();
  /// Whether a settled point is new, is not forbidden, and is unlikely to fail.
  [[nodiscard]] bool allows(const Point& point) const { return flaw(point) == 0; }
  /// Whether a settled point is new and is not forbidden, whatever its risk.
  [[nodiscard]] bool can_use(const Point& point) const { return flaw(point) <= 1; }
  /// 0 for an allowed point, up to 1 for its risk of failure, and more for an unusable one.
  [[nodiscard]] double flaw(const Point& point) const;
  /// Whether the sample failed at a point where another trial is not expected to.
  [[nodiscard]] bool is_chance_failure(const Sample& sample) const;

 private:
  const Setup& setup_;
  const Encoding& encoding_;
  const History& history_;
  int trial_id_;
  Point given_;
  Draws draws_;
  std::vector<Sample> samples_;
  std::optional<std::vector<Sample>> ranking_;
  CrashMap crashes_;
  double tolerance_;
};

/// A way to choose points.
class Method {
 public:
  Method() = default;
  Method(const Method&) = delete;
  Method& operator=(const Method&) = delete;
  virtual ~Method() = default;

  /// A settled point that `context` allows, or nothing.
  [[nodiscard]] virtual std::optional<Point> answer(SuggestContext& context) = 0;
  /// Called for each trial that ends, for a method that keeps state of its own.
  virtual void learn(const Sample& /*sample*/) {}
};

}  // namespace tuned::tune::detail
