#include "tune/storage/upload/lineage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "net/keys.hpp"

namespace tuned::tune::detail {

Lineage::Lineage(const std::string& text) {
  std::istringstream words(text);
  for (Run run; words >> run.id >> run.finished_at_start;) runs_.push_back(run);
}

std::string Lineage::text() const {
  std::string lines;
  for (const Run& run : runs_) lines += fmt::format("{} {}\n", run.id, run.finished_at_start);
  return lines;
}

std::string Lineage::add_run(std::size_t finished_trials) {
  return runs_.emplace_back(Run{net::random_id(), finished_trials}).id;
}

bool Lineage::includes(const std::string& run, std::size_t finished_trials) const {
  auto found = std::ranges::find(runs_, run, &Run::id);
  if (found == runs_.end()) return false;
  // A copy that was taken during that run has only the part before its own next run.
  return ++found == runs_.end() || finished_trials <= found->finished_at_start;
}

}  // namespace tuned::tune::detail
