#pragma once

#include <tuned/tune/options.hpp>
#include <tuned/tune/results.hpp>
#include <tuned/tune/space.hpp>
#include <tuned/tune/trainable.hpp>
#include <tuned/tuned.hpp>

namespace tuned::tune {

/// Runs the experiment to its end. A worker that waits here lends its CPUs, as in Future::get().
/// A trial that fails does not make it throw. Bad input, a trial that no node can ever hold,
/// storage that cannot be written, and whatever a searcher, scheduler or hook throws, do.
///
/// SIGINT and SIGTERM are held back until the trials have saved checkpoints and stopped. Then the
/// signal has its usual effect; where the program's own handler returns, run() throws `cancelled`.
/// A second signal is not held back.
Results run(const Cluster& cluster, const Trainable& trainable, const Space& space,
            const Options& options);

}  // namespace tuned::tune
