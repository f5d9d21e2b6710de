// Lets a script drive a searcher and a scheduler through the public API, one request a line:
//   real|int NAME LOW HIGH LOG [PARENT VALUE...]              (before `start`)
//   choice NAME VALUE...
//   start SEARCHER SEED NUM_SAMPLES MAX_ITERATIONS OBJECTIVES -> ok
//   ask                                                       -> ID VALUE...
//   report ID ITERATION VALUE                                 -> go | stop
//   tell ID VALUE... | fail ID                                -> ok
// `ask` gives "-" for a parameter that does not apply.
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <tuned/tune.hpp>
#include <vector>

namespace {

namespace tune = tuned::tune;

template <class T>
T next(std::istream& in) {
  T value{};
  if (!(in >> value)) throw std::invalid_argument("a request lacks a word, or has a wrong one");
  return value;
}

tune::Value value_of(const std::string& word) {
  char* end = nullptr;
  if (const auto whole = std::strtoll(word.c_str(), &end, 10); *end == 0) return whole;
  if (const double real = std::strtod(word.c_str(), &end); *end == 0) return real;
  return word;
}

tune::Domain choice_in(std::istream& in) {
  std::vector<tune::Value> values;
  for (std::string word; in >> word;) values.push_back(value_of(word));
  return tune::choice(values);
}

tune::Domain range_in(std::istream& in, bool is_whole) {
  const auto low = next<double>(in);
  const auto high = next<double>(in);
  const bool is_log = next<bool>(in);
  tune::Domain domain = (is_log ? tune::loguniform : tune::uniform)(low, high);
  if (is_whole) {
    domain = (is_log ? tune::loguniform_int : tune::uniform_int)(static_cast<std::int64_t>(low),
                                                                 static_cast<std::int64_t>(high));
  }
  std::string parent;
  return in >> parent ? domain.when(parent, choice_in(in)) : domain;
}

class Session {
 public:
  /// Empty for a request that has none.
  std::string answer(std::istream& in) {
    const auto verb = next<std::string>(in);
    if (verb == "start") return start(in);
    if (verb == "ask") return ask();
    if (verb == "report") return report(in);
    if (verb == "tell") return tell(in);
    if (verb == "fail") {
      search_.value().fail(next<int>(in));
      return "ok";
    }
    const auto name = next<std::string>(in);
    setup_.space.add(name, verb == "choice" ? choice_in(in) : range_in(in, verb == "int"));
    return {};
  }

 private:
  std::string start(std::istream& in) {
    const std::map<std::string, tune::MakeSearcher> searchers{
        {"auto", {}}, {"tpe", tune::tpe()}, {"gp", tune::gp()}, {"random", tune::random_search()}};
    const auto name = next<std::string>(in);
    in >> setup_.seed >> setup_.num_trials >> setup_.max_iterations;
    tune::AskTellOptions options{
        .num_samples = setup_.num_trials, .seed = setup_.seed, .searcher = searchers.at(name)};
    if (next<int>(in) == 2) {
      options.objectives = {{"first", tune::Mode::min}, {"second", tune::Mode::min}};
    }
    if (setup_.max_iterations > 0) scheduler_ = tune::auto_schedule()(setup_);
    search_.emplace(setup_.space, options);
    return "ok";
  }

  std::string ask() {
    const tune::AskTell::Ask trial = search_.value().ask().value();
    if (scheduler_) scheduler_->on_start(trial.trial_id, trial.params);
    std::ostringstream line;
    line << trial.trial_id;
    for (const auto& [name, domain] : setup_.space) {
      line << ' ' << (trial.params.contains(name) ? trial.params.at(name).text() : "-");
    }
    return line.str();
  }

  std::string report(std::istream& in) {
    const auto id = next<int>(in);
    const auto iteration = next<int>(in);
    const auto value = next<double>(in);
    search_.value().report(id, value);
    if (!scheduler_) return "go";
    const tune::Decision decision =
        scheduler_->on_report({.trial_id = id, .iteration = iteration, .value = value});
    if (decision != tune::Decision::stop || iteration >= setup_.max_iterations) return "go";
    search_->stop(id);
    tell_scheduler(id, value);
    return "stop";
  }

  std::string tell(std::istream& in) {
    const auto id = next<int>(in);
    const auto value = next<double>(in);
    if (double second = 0; in >> second) {
      search_.value().tell(id, tune::Metrics{{"first", value}, {"second", second}});
    } else {
      search_.value().tell(id, value);
    }
    tell_scheduler(id, value);
    return "ok";
  }

  void tell_scheduler(int id, double value) {
    if (!scheduler_) return;
    tune::TrialResult trial = search_->trials().at(static_cast<std::size_t>(id));
    trial.metrics[setup_.metric] = value;
    scheduler_->on_end(trial);
  }

  tune::Setup setup_;
  std::optional<tune::AskTell> search_;
  std::unique_ptr<tune::Scheduler> scheduler_;
};

}  // namespace

int main() {
  Session session;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream in(line);
    const std::string answer = session.answer(in);
    if (!answer.empty()) std::cout << answer << '\n' << std::flush;
  }
}
