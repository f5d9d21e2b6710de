// A user's module. Its two versions have the same names, and differ in program_version().
#include <tuned/tune.hpp>

#include "tests/system/user_programs/programs/sample_versions.hpp"

struct Versioned {
  [[nodiscard]] int get() const { return version; }
  [[nodiscard]] int get_by_task() const {
    return tuned::connect().submit({}, program_version).get() == version ? version : 0;
  }
  using Methods = tuned::Methods<&Versioned::get, &Versioned::get_by_task>;

  int version = program_version();
};

/// The versions that its actor, that actor's task, a task and a trial run, as four digits. The
/// actor lives on between calls.
extern "C" int run_module(const char* storage) {
  namespace tune = tuned::tune;
  const tuned::Cluster cluster = tuned::connect();
  static const auto actor = cluster.spawn<Versioned>({});
  const auto trial = [](tune::Trial& /*trial*/) { return 1.0 * program_version(); };
  const tune::Results results =
      tune::run(cluster, tune::trainable(trial), {}, {.storage = storage, .quiet = true});
  return 1000 * actor.call<&Versioned::get>().get() +
         100 * actor.call<&Versioned::get_by_task>().get() +
         10 * cluster.submit({}, [] { return program_version(); }).get() +
         static_cast<int>(results.best().metrics.at("loss"));
}
