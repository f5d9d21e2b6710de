// The searchers that come with tuned. Each takes any space, and gives the same points for a seed
// where trials run one at a time.
#pragma once

#include <tuned/tune/searcher.hpp>

namespace tuned::tune {

/// The default. Combines the others by the space, the budget and the results so far. Later
/// releases may choose otherwise.
MakeSearcher auto_search();

/// Draws each parameter from its domain. A trial's values depend on the seed and its id.
MakeSearcher random_search();
/// Sweeps every combination of the choices, integers and steps for each of `num_samples`, and draws
/// the other parameters at random.
MakeSearcher grid_search();
/// A scrambled Sobol sequence: like random draws, but spread evenly.
MakeSearcher sobol();

struct TpeOptions {
  int initial_trials = 0;  ///< Sobol points before the model is used. 0: to suit the space.
  int candidates = 24;     ///< More make it greedier.
};

/// The multivariate tree-structured Parzen estimator (Bergstra et al., 2011; Falkner et al., 2018).
MakeSearcher tpe(TpeOptions options = {});

struct GpOptions {
  int initial_trials = 0;  ///< As for TPE.
};

/// A Gaussian process with log expected improvement (Ament et al., 2023).
MakeSearcher gp(GpOptions options = {});

struct CmaEsOptions {
  int population = 0;  ///< Of the first start; each restart doubles it. 0: to suit the space.
  double sigma = 0.2;  ///< The first step size, as a share of each range.
};

/// The covariance matrix adaptation evolution strategy (Hansen, 2016), with restarts.
MakeSearcher cma_es(CmaEsOptions options = {});

/// Steady-state NSGA-II (Deb et al., 2002), for thousands of trials with several objectives.
MakeSearcher nsga2();

}  // namespace tuned::tune
