// Searches for the step size with which gradient descent finds the minimum of x² fastest.
#include <iostream>
#include <tuned/tune.hpp>

namespace tune = tuned::tune;

void descend(tune::Trial& trial) {
  const double rate = trial.param<double>("rate");
  double x = 1;
  do {
    x -= rate * 2 * x;
  } while (trial.report({{"loss", x * x}}));  // False once the trial should end.
}

int main() {
  const tune::Results results =
      tune::run(tuned::connect(), tune::trainable(descend), {{"rate", tune::loguniform(0.01, 1)}},
                {.num_samples = 50, .max_iterations = 27, .scheduler = tune::auto_schedule()});

  const tune::TrialResult best = results.best();
  std::cout << "best rate " << best.params.get<double>("rate") << ", loss "
            << best.metrics.at("loss") << '\n';
}
