#include <tuned/tune/schedulers.hpp>
#include <tuned/tune/searchers.hpp>

#include "tune/config/search_file.hpp"

namespace tuned::config {
namespace {

template <class Make>
using Readers = std::vector<std::pair<std::string, Make (*)(const Field& options)>>;

template <class Make>
Make read_named(const Field& field, const Readers<Make>& readers, const Hints& synonyms) {
  Names names;
  for (const auto& entry : readers) names.push_back(entry.first);
  if (!field.is_map()) return readers[field.one_of(names, synonyms)].second(field.with_text(""));
  if (field.entries().size() != 1 || field.entries().front().key() == "name") {
    field.fail("needs a name, or one name with its options under it, as in {" + names.back() +
               ": {...}}.");
  }
  const Field options = field.entries().front();
  return readers[field.with_text(options.key()).one_of(names, synonyms)].second(options);
}

template <auto make>
auto without_options(const Field& field) {
  if (!field.entries().empty()) field.fail("has no options.");
  return make();
}

tune::MakeScheduler no_scheduler() { return {}; }

tune::MakeSearcher read_tpe(const Field& field) {
  field.allow_only({"initial_trials", "candidates"});
  tune::TpeOptions options;
  field.read_count("initial_trials", options.initial_trials);
  field.read_count("candidates", options.candidates, 1);
  return tune::tpe(options);
}

tune::MakeSearcher read_gp(const Field& field) {
  field.allow_only({"initial_trials"});
  tune::GpOptions options;
  field.read_count("initial_trials", options.initial_trials);
  return tune::gp(options);
}

tune::MakeSearcher read_cma_es(const Field& field) {
  field.allow_only({"population", "sigma"});
  tune::CmaEsOptions options;
  field.read_count("population", options.population);
  field.read("sigma", options.sigma, &Field::real);
  return tune::cma_es(options);
}

const Hints& scheduler_hints() {
  static const Hints hints{{"grace_period", "Write min_iterations."},
                           {"min_resource", "Write min_iterations."},
                           {"max_t", "Set max_iterations, at the top level."},
                           {"max_iterations", "Set it at the top level."},
                           {"eta", "Write reduction_factor."},
                           {"perturbation_interval", "Write interval."}};
  return hints;
}

tune::MakeScheduler read_asha(const Field& field) {
  field.allow_only({"min_iterations", "reduction_factor", "pause"}, scheduler_hints());
  tune::AshaOptions options;
  field.read_count("min_iterations", options.min_iterations, 1);
  field.read("reduction_factor", options.reduction_factor, &Field::real);
  field.read("pause", options.pause, &Field::flag);
  return tune::asha(options);
}

tune::MakeScheduler read_hyperband(const Field& field) {
  field.allow_only({"min_iterations", "reduction_factor"}, scheduler_hints());
  tune::HyperBandOptions options;
  field.read_count("min_iterations", options.min_iterations, 1);
  field.read("reduction_factor", options.reduction_factor, &Field::real);
  return tune::hyperband(options);
}

tune::MakeScheduler read_median_rule(const Field& field) {
  field.allow_only({"min_iterations", "min_trials"}, scheduler_hints());
  tune::MedianOptions options;
  field.read_count("min_iterations", options.min_iterations, 1);
  field.read_count("min_trials", options.min_trials, 1);
  return tune::median_rule(options);
}

tune::MakeScheduler read_race(const Field& field) {
  field.allow_only({"min_iterations"}, scheduler_hints());
  tune::RaceOptions options;
  field.read_count("min_iterations", options.min_iterations, 2);
  return tune::race(options);
}

tune::MakeScheduler read_pbt(const Field& field) {
  field.allow_only({"interval", "quantile", "resample", "frozen", "burn_in", "refill"},
                   scheduler_hints());
  tune::PbtOptions options;
  field.read_count("interval", options.interval, 1);
  field.read("quantile", options.quantile, &Field::real);
  field.read("resample", options.resample, &Field::real);
  field.read("frozen", options.frozen, &Field::texts);
  field.read_count("burn_in", options.burn_in);
  field.read("refill", options.refill, &Field::flag);
  return tune::pbt(options);
}

}  // namespace

tune::MakeSearcher read_searcher(const Field& field) {
  return read_named<tune::MakeSearcher>(field,
                                        {{"auto", without_options<tune::auto_search>},
                                         {"random", without_options<tune::random_search>},
                                         {"grid", without_options<tune::grid_search>},
                                         {"sobol", without_options<tune::sobol>},
                                         {"gp", read_gp},
                                         {"cma_es", read_cma_es},
                                         {"nsga2", without_options<tune::nsga2>},
                                         {"tpe", read_tpe}},
                                        {{"auto_search", "auto"},
                                         {"random_search", "random"},
                                         {"grid_search", "grid"},
                                         {"gaussian_process", "gp"},
                                         {"cmaes", "cma_es"},
                                         {"cma", "cma_es"}});
}

tune::MakeScheduler read_scheduler(const Field& field) {
  return read_named<tune::MakeScheduler>(field,
                                         {{"none", without_options<no_scheduler>},
                                          {"auto", without_options<tune::auto_schedule>},
                                          {"hyperband", read_hyperband},
                                          {"median_rule", read_median_rule},
                                          {"pbt", read_pbt},
                                          {"race", read_race},
                                          {"asha", read_asha}},
                                         {{"auto_schedule", "auto"},
                                          {"fifo", "none"},
                                          {"median", "median_rule"},
                                          {"hyper_band", "hyperband"}});
}

}  // namespace tuned::config
