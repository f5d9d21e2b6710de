#include "tune/analysis/winner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>

#include "runtime/base/files/files.hpp"
#include "runtime/base/text.hpp"
#include "tune/proto/layout.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

/// A trial's files, apart from checkpoints, errors and events, by their names without digits.
std::map<std::string, std::string> files_of(const TrialResult& trial) {
  std::map<std::string, std::string> files;
  std::error_code gone;
  for (fs::recursive_directory_iterator entry(trial.dir, gone); entry != end(entry);
       entry.increment(gone)) {
    const std::string name = entry->path().lexically_relative(trial.dir);
    if (checkpoint_iteration(name)) entry.disable_recursion_pending();
    if (entry->is_regular_file(gone) && name != "error.txt" && name != "tuned_notes" &&
        name != events_name)
      files.emplace(without_digits(name), name);
  }
  return files;
}

}  // namespace

std::string refusal_of(const fs::path& dir, int trial_id, bool is_cut_short) {
  const fs::path doubt = trial_dir(dir, trial_id) / doubt_name;
  if (std::error_code closed; !fs::exists(doubt, closed)) return {};
  return fmt::format(
      "trial {} has the best value, but {}its files are in doubt: {}After a change, or with "
      "retry_failed, the same name runs that trial again.",
      trial_id, is_cut_short ? "it was cut short, and " : "", read_whole(doubt));
}

std::string lost_model_warning(const TrialResult& winner, const std::vector<TrialResult>& trials) {
  if (!winner.cut_short) return {};
  std::string loss = "has no model if its program saves one only at its own end";
  const auto whole = std::ranges::find_if(trials, [](const auto& trial) {
    return trial.ranked && trial.state == TrialState::completed;
  });
  if (whole != trials.end()) {
    auto lacking = files_of(*whole);
    for (const auto& file : files_of(winner)) lacking.erase(file.first);
    if (lacking.empty()) return {};
    loss = fmt::format("has no {}, which trial {} had saved by its end", lacking.begin()->second,
                       whole->id);
  } else if (winner.checkpoint) {
    return {};
  }
  return fmt::format(
      "the best, trial {}, was cut short, and {}. Run the program with that trial's parameters for "
      "{} iteration{}, or let it save in every iteration.",
      winner.id, loss, winner.iteration, winner.iteration == 1 ? "" : "s");
}

std::string later_model_remark(const TrialResult& winner) {
  constexpr std::string_view key = R"("training_iteration":)";
  int last = 0;
  std::ifstream rows(winner.dir / "result.json");
  for (std::string row; std::getline(rows, row);) {
    if (const std::size_t at = row.find(key); at != std::string::npos)
      std::istringstream(row.substr(at + key.size())) >> last;
  }
  if (last <= winner.iteration) return {};
  for (const auto& [family, name] : files_of(winner)) {
    if (!is_named_as_a_model(name) || name.find("best") != std::string::npos) continue;
    return fmt::format(
        "the best value is that of iteration {}, but trial {} ran on. If each iteration overwrites "
        "its {}, that is of iteration {}.",
        winner.iteration, winner.id, printable(name), last);
  }
  return {};
}

}  // namespace tuned::tune::detail
