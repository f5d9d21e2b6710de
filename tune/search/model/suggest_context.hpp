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
  /// Those with a finite cost, the best first. While failures keep coming, those count too, as
  /// middling, or a model would go on drawing trials over the edge.
  [[nodiscard]] const std::vector<Sample>& ranking();

  [[nodiscard]] bool is_given(std::size_t axis) const { return !std::isnan(given_[axis]); }
  /// Makes it a point of the space, with the given values. A parameter that has come to apply gets
  /// a random value.
  void settle(Point& point);
  [[nodiscard]] Point random_point();
  /// Whether a settled point is new, is not forbidden, and is unlikely to fail.
  [[nodiscard]] bool allows(const Point& point) const { return flaw(point) == 0; }
  /// 0 where it is allowed, up to 1 for its risk, and more where it cannot be used.
  [[nodiscard]] double flaw(const Point& point) const;
  /// Whether it has failed where a further trial is not expected to.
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

  /// A settled point that the question allows, or nothing.
  [[nodiscard]] virtual std::optional<Point> answer(SuggestContext& context) = 0;
  /// For one that keeps state of its own: each trial that ends.
  virtual void learn(const Sample& /*sample*/) {}
};

}  // namespace tuned::tune::detail
