#pragma once

#include <nlohmann/json.hpp>
#include <tuned/tune.hpp>

#include "tests/support/eventually.hpp"
#include "tests/support/temporary_folder.hpp"
#include "tests/tune/checks.hpp"

namespace tuned::testing {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using tune::Trial;
using tune::TrialState;

/// Runs searches through tuned::connect(), with results in a folder of the test's own.
class RunTest : public ::testing::Test {
 protected:
  tune::Results run(const tune::Trainable& trainable, const tune::Space& space,
                    tune::Options options) const {
    if (options.storage == tune::Options().storage) options.storage = storage;
    options.quiet = true;
    return tune::run(cluster, trainable, space, options);
  }

  Cluster cluster = connect();
  TemporaryFolder folder;
  fs::path storage = folder / "results";
  /// Where trials and the test leave marks for each other.
  fs::path marks = folder / "marks";
};

/// The experiment's folder on the node, from a trial's working directory.
inline fs::path scope_above(const fs::path& dir) {
  return dir.native().substr(0, dir.native().rfind("/trial-"));
}

inline double just_x(Trial& trial) { return trial.param<double>("x"); }

/// Counts up for ever, and goes on from its checkpoint. The loss is x plus 1 / iteration.
inline void count_up(Trial& trial) {
  int count = trial.checkpoint() ? std::stoi(text_of(*trial.checkpoint() / "count")) : 0;
  const auto save = [&](const fs::path& to) { write_text(to / "count", std::to_string(count)); };
  do {
    ++count;
  } while (
      trial.report({{"loss", trial.param<double>("x") + 1.0 / count}, {"count", count}}, save));
}

/// That member of each line of the trial's result.json.
inline std::vector<int> column_of(const tune::TrialResult& trial, const std::string& name) {
  std::vector<int> column;
  for (const std::string& line : lines_of(trial.dir / "result.json")) {
    column.push_back(nlohmann::json::parse(line).at(name).get<int>());
  }
  return column;
}

template <class Member>
std::vector<Member> each(const tune::Results& results, Member tune::TrialResult::*member) {
  std::vector<Member> values;
  for (const tune::TrialResult& trial : results.trials()) values.push_back(trial.*member);
  return values;
}

inline std::vector<TrialState> states(const tune::Results& results) {
  return each(results, &tune::TrialResult::state);
}

}  // namespace tuned::testing
