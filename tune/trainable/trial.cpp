#include "tune/trainable/attempt.hpp"

namespace tuned::tune {

const Params& Trial::params() const { return attempt_.params_; }
int Trial::id() const { return attempt_.begin_.trial() + attempt_.begin_.fresh_run().first_id(); }
int Trial::attempt() const { return attempt_.begin_.attempt(); }
const std::filesystem::path& Trial::dir() const { return attempt_.folder_.dir(); }

int Trial::iteration() const {
  attempt_.asked_for_iteration_ = true;
  return attempt_.iteration_ - attempt_.behind_;
}

std::optional<std::filesystem::path> Trial::checkpoint() const {
  attempt_.asked_for_checkpoint_ = true;
  if (attempt_.begin_.iteration() == 0) return std::nullopt;
  return attempt_.host_.scope_folder() / attempt_.names_.restored();
}

bool Trial::report(const Metrics& metrics, const Save& save) {
  return attempt_.report(metrics, save, false);
}

namespace detail {

void report_result(Trial& trial, double result) { Attempt::of(trial).finish(result); }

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
