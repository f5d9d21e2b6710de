#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <tuned/tune/setup.hpp>
#include <utility>

namespace tuned::tune {

/// What a searcher is asked.
struct Request {
  int trial_id = 0;  ///< The same again where the last answer was not used.
  Params given{};    ///< Values that are settled, such as a grid's. They replace the searcher's.
};

/// What it answers.
class Suggestion {
 public:
  enum class Kind { point, not_yet, exhausted };

  // NOLINTNEXTLINE(*-explicit-*): implicit, so that suggest() can return its Params.
  Suggestion(Params params) : params_(std::move(params)) {}
  /// Ask again when a trial has reported or ended. With no trial left, the experiment ends.
  [[nodiscard]] static Suggestion not_yet() { return Suggestion(Kind::not_yet); }
  /// Never ask again. The trials that have started go on.
  [[nodiscard]] static Suggestion exhausted() { return Suggestion(Kind::exhausted); }

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const Params& params() const { return params_; }

 private:
  explicit Suggestion(Kind kind) : kind_(kind) {}

  Kind kind_ = Kind::point;
  Params params_;
};

/// Proposes parameters and learns from results. Users may write their own. It has a thread to
/// itself, so while it takes its time only new trials wait.
class Searcher : public Listener {
 public:
  /// A point of the space. It may go unused, as one that was already tried does; on_start says what
  /// really runs. A parameter that has only one value, or does not apply, may be left out.
  [[nodiscard]] virtual Suggestion suggest(const Request& request) = 0;
  /// Each iteration of each trial, once.
  virtual void on_report(const Report& /*report*/) {}
  /// For a searcher that sweeps: how many trials each of `num_samples` stands for.
  [[nodiscard]] virtual std::uint64_t trials_per_sample() const { return 1; }
  /// Whether trials that a change of the space has left outside may choose some of its points. It
  /// hears nothing else of those, so their ids are missing.
  [[nodiscard]] virtual bool takes_hints() const { return false; }
};

using MakeSearcher = std::function<std::unique_ptr<Searcher>(const Setup&)>;

}  // namespace tuned::tune
