#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <tuned/tune/setup.hpp>
#include <unordered_set>
#include <vector>

#include "tune/search/model/curve_model.hpp"
#include "tune/search/model/encoding.hpp"

namespace tuned::tune::detail {

/// A point, and what it costs or would have cost. That is +infinity for a failure.
struct Sample {
  const Point* point = nullptr;
  double cost = 0;
  int trial_id = 0;
};

[[nodiscard]] inline bool has_failed(const Sample& sample) { return std::isinf(sample.cost); }

/// The trials' results so far. A trial that was stopped, or still runs, gets a forecast of its
/// final cost. Once there are very many, it keeps the best and a part of the rest.
class History {
 public:
  /// Both must outlive it.
  History(const Setup& setup, const Encoding& encoding)
      : setup_(setup), encoding_(encoding), model_(encoding) {}

  void on_start(int trial_id, const Params& params);
  void on_report(const Report& report);
  /// Nothing for a trial that says nothing of its point. Valid until the next change.
  std::optional<Sample> on_end(const TrialResult& trial);

  /// In the order in which they ended, and then those that still run. Valid until the next change.
  [[nodiscard]] std::vector<Sample> samples() const;
  /// The points of trials that have yet to report.
  [[nodiscard]] std::vector<const Point*> silent() const;
  [[nodiscard]] bool was_started(const Point& point) const;
  [[nodiscard]] bool is_running(const Point& point) const;
  [[nodiscard]] std::size_t num_ended() const { return num_ended_; }
  /// Of those that have ended.
  [[nodiscard]] std::size_t num_stopped() const { return num_stopped_; }

 private:
  struct Running {
    Point point;
    std::uint64_t key = 0;
    Curve curve{};
  };

  struct Ended {
    Point point;
    double cost = 0;
    int trial_id = 0;
    int stopped_at = 0;  ///< 0 where `cost` is final.
    Curve::Summary summary{};
    double settled = 0;  ///< Its sample's cost once it is no longer among the newest.
  };

  [[nodiscard]] static Sample sample_of(const Ended& ended, const CurveModel& model);
  void thin_out();

  const Setup& setup_;
  const Encoding& encoding_;
  std::map<int, Running> running_;
  std::vector<Ended> ended_;
  CurveModel model_;
  std::unordered_set<std::uint64_t> started_;
  std::unordered_set<std::uint64_t> failed_;  ///< Points that failed and have not succeeded since.
  std::size_t num_ended_ = 0;
  std::size_t num_stopped_ = 0;
};

}  // namespace tuned::tune::detail
