#include "tune/storage/files/retention.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include "tune/proto/words.hpp"

namespace tuned::tune::detail {
namespace {

double value_for(const proto::Retention& rule, const std::optional<proto::Iteration>& report) {
  if (!report) return NAN;
  const auto found = std::ranges::find(report->metrics(), rule.metric(), &proto::Metric::name);
  if (found != report->metrics().end()) return found->value();
  return rule.metric() == iteration_column ? static_cast<double>(report->number()) : NAN;
}

}  // namespace

std::set<int> best_checkpoints(
    const std::set<int>& saved, const proto::Retention& rule,
    const std::function<std::optional<proto::Iteration>(int)>& report_at) {
  if (rule.count() < 0 || std::ssize(saved) <= rule.count()) return saved;
  std::vector<std::tuple<bool, double, int>> ranks;  // The greatest is the best.
  for (const int iteration : saved) {
    const double value = rule.metric().empty() ? NAN : value_for(rule, report_at(iteration));
    const double gain = rule.maximize() ? value : -value;
    ranks.emplace_back(std::isfinite(gain), std::isfinite(gain) ? gain : 0, iteration);
  }
  std::ranges::sort(ranks, std::greater());
  ranks.resize(static_cast<std::size_t>(rule.count()));
  std::set<int> best;
  for (const auto& rank : ranks) best.insert(std::get<int>(rank));
  return best;
}

}  // namespace tuned::tune::detail
