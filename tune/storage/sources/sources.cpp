#include "tune/storage/sources/sources.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "runtime/base/files/files.hpp"
#include "runtime/base/text.hpp"
#include "tune/proto/convert.hpp"
#include "tune/proto/layout.hpp"
#include "tune/search/pareto/goals.hpp"
#include "tune/search/warm_start.hpp"
#include "tune/space/same_value.hpp"
#include "tune/storage/database/identity.hpp"
#include "tune/storage/database/record.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

/// Each costs a model. Of a source with more studies or revisions, the largest are taken.
constexpr std::size_t max_searches_of_a_source = 8;

/// An experiment's results. Only those of one revision can be compared.
class PastRevisions {
 public:
  explicit PastRevisions(const Setup& setup) : setup_(setup) {}

  void add(const proto::TrialRow& row) {
    TrialResult trial = from_proto(row, ".");
    const auto value = trial.metrics.find(setup_.metric);
    const bool has_ended =
        trial.state == TrialState::completed || trial.state == TrialState::stopped;
    if (!has_ended || value == trial.metrics.end()) return;
    // One that breaks a constraint ranks last too, however good its value.
    const bool is_partial = (trial.cut_short && setup_.score != Score::best) ||
                            known_violation(setup_, trial.metrics) > 0;
    revisions_[std::max(row.revision(), ~row.revision())].push_back(
        {std::move(trial.params), setup_.cost(value->second), is_partial});
  }

  [[nodiscard]] std::vector<PastSearch> take() {
    std::vector<PastSearch> searches;
    searches.reserve(revisions_.size());
    for (auto& entry : revisions_) searches.push_back(std::move(entry.second));
    return searches;
  }

 private:
  const Setup& setup_;
  std::map<int, PastSearch> revisions_;
};

std::vector<PastSearch> read_experiment(const fs::path& dir, const Setup& setup) {
  if (!fs::exists(dir / record_name)) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("it has no {}. Name the folder of one experiment.", record_name));
  }
  Record record(dir, ReadOnly{});
  Setup ranking = ranking_of(record.description().value_or(Record::Description{}).identity);
  const std::set<std::string> names = record.scored_metric_names();
  if (names.contains(setup.metric)) {
    ranking.metric = setup.metric;
    ranking.mode = setup.mode;
  } else if (setup.metric != any_metric && !names.empty()) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("its trials have no \"{}\", only {}. Copy its trials.csv, rename the "
                            "column that stands for that, and learn from the copy.",
                            setup.metric, fmt::join(names, ", ")));
  }
  ranking.constraints = setup.constraints;
  PastRevisions revisions(ranking);
  record.for_each_trial([&revisions](const proto::TrialRow& row) { revisions.add(row); });
  return revisions.take();
}

std::vector<PastSearch> read_source(const fs::path& source, const Setup& setup) {
  const fs::path path = fs::canonical(source);
  if (fs::is_directory(path)) return read_experiment(path, setup);
  if (!fs::is_regular_file(path)) throw Error(ErrorCode::invalid_argument, "it is not a file.");
  if (path.filename() == record_name) return read_experiment(path.parent_path(), setup);
  if (runtime::DatabaseHeader::parse(read_part(path, 0, runtime::DatabaseHeader::size))) {
    return read_optuna(path, setup);
  }
  return {read_table(read_whole(path), setup)};
}

/// Whether it has a value that the space can place, for a parameter that is searched.
bool tells_of(const Space& space, const PastTrial& trial) {
  return std::ranges::any_of(space, [&trial](const Space::Entry& entry) {
    const auto& [name, domain] = entry;
    if (domain.size() == 1U || !trial.params.contains(name)) return false;
    const Value value = read_as(domain, trial.params.at(name));
    return domain.values().empty() ? value.as<double>().has_value() : domain.contains(value);
  });
}

std::vector<PastSearch> usable(std::vector<PastSearch> searches, const Space& space) {
  for (PastSearch& search : searches) {
    std::erase_if(search, [&space](const PastTrial& trial) { return !tells_of(space, trial); });
  }
  std::erase_if(searches, [](const PastSearch& search) {
    return std::ranges::all_of(search, [](const PastTrial& each) { return std::isinf(each.cost); });
  });
  std::ranges::stable_sort(searches, std::greater{}, &PastSearch::size);
  searches.resize(std::min(searches.size(), max_searches_of_a_source));
  return searches;
}

std::vector<PastSearch> checked_source(const fs::path& source, const Setup& setup) try {
  std::vector<PastSearch> searches = usable(read_source(source, setup), setup.space);
  if (!searches.empty()) return searches;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("it has no finished trial with both a finite \"{}\" and a value for a "
                          "parameter of this space. Check the names, or remove it.",
                          setup.metric));
} catch (const std::exception& error) {
  const std::string reason = errno_of(error) ? errno_of(error).message() + '.' : error.what();
  throw Error(ErrorCode::invalid_argument,
              printable(fmt::format("learn_from: {}: {}", source.native(), reason)));
}

}  // namespace

MakeSearcher learning_from(const std::vector<fs::path>& sources, const Setup& setup,
                           MakeSearcher make) {
  if (sources.empty()) return make;
  auto past = std::make_shared<std::vector<PastSearch>>();
  for (const fs::path& source : sources) {
    std::ranges::move(checked_source(source, setup), std::back_inserter(*past));
  }
  return [past, make = std::move(make)](const Setup& own) -> std::unique_ptr<Searcher> {
    std::unique_ptr<Searcher> searcher = make(own);
    if (!searcher) return nullptr;
    if (searcher->trials_per_sample() == 1) return warmed(own, std::move(searcher), *past);
    throw Error(ErrorCode::invalid_argument,
                "learn_from: this searcher tries every combination, so it has no use for earlier "
                "results. Remove one of the two.");
  };
}

std::unique_ptr<Searcher> learning_from_outside(const proto::Opened& opened, const Setup& setup,
                                                std::unique_ptr<Searcher> searcher) {
  if (!searcher->takes_hints()) return searcher;
  PastRevisions revisions(setup);
  for (const proto::TrialRow& row : opened.outside()) revisions.add(row);
  return warmed(setup, std::move(searcher), usable(revisions.take(), setup.space), 0.5);
}

}  // namespace tuned::tune::detail
