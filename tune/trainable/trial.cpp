#include "tune/trainable/attempt.hpp"

namespace tuned::tune {

const Params& Trial::params() const { return attempt_.params_; }
int Trial::id() const { return attempt_.begin_.trial(); }
int Trial::attempt() const { return attempt_.begin_.attempt(); }
int Trial::iteration() const { return attempt_.iteration_; }
const std::filesystem::path& Trial::dir() const { return attempt_.folder_.dir(); }

std::optional<std::filesystem::path> Trial::checkpoint() const {
  if (attempt_.begin_.iteration() == 0) return std::nullopt;
  return attempt_.host_.scope_folder() / attempt_.names_.restored();
}

bool Trial::report(const Metrics& metrics, const Save& save) {
  return attempt_.report(metrics, save, false);
}

namespace detail {

void report_result(Trial& trial, double result) {
  report_result(trial, {{Attempt::of(trial).begin().metric(), result}});
}

void report_result(Trial& trial, const Metrics& result) { Attempt::of(trial).finish(result); }

void report_steps(Trial& trial, const std::function<Metrics()>& step, const Trial::Save& save) {
  Attempt& attempt = Attempt::of(trial);
  if (attempt.begin().done()) return;
  if (save) attempt.offer_to_leave();
  while (!attempt.is_over()) {
    const Metrics metrics = step();
    const auto done = metrics.find("done");
    attempt.report(metrics, save, done != metrics.end() && done->second != 0);
  }
}

}  // namespace detail
}  // namespace tuned::tune
