// Li et al., "Hyperband: A Novel Bandit-Based Approach to Hyperparameter Optimization", JMLR 2018.
// Trials fill the brackets in turn, the one that halves most often first. A promoted trial goes on
// from its checkpoint, and the brackets overlap in time.
#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <tuned/tune/schedulers.hpp>
#include <unordered_map>

#include "tune/schedule/all_goals.hpp"
#include "tune/schedule/rung.hpp"
#include "tune/space/check.hpp"

namespace tuned::tune {
namespace {

using detail::RungEntry;

class HyperBand final : public Scheduler {
 public:
  HyperBand(Setup setup, const HyperBandOptions& options)
      : setup_(std::move(setup)), factor_(options.reduction_factor) {
    const double span = static_cast<double>(setup_.max_iterations) / options.min_iterations;
    most_halvings_ = static_cast<int>(std::log(span) / std::log(factor_) + 1e-9);
  }

  void on_start(int trial_id, const Params& /*params*/) override {
    if (brackets_.empty() || brackets_.back().places == 0) open_bracket();
    --brackets_.back().places;
    brackets_.back().members[trial_id] = {};
    bracket_of_[trial_id] = brackets_.size() - 1;
    ++started_;
  }

  Decision on_report(const Report& report) override {
    const auto index = bracket_of_.find(report.trial_id);
    if (index == bracket_of_.end()) return Decision::stop;  // It has been stopped already.
    Bracket& bracket = brackets_[index->second];
    Member& member = bracket.members.at(report.trial_id);
    if (member.is_paused) member = {member.rung + 1};  // In a replay, the only sign of a promotion.
    if (!report.value || member.rung == bracket.rungs.size() ||
        report.iteration < bracket.rungs[member.rung].iteration) {
      return Decision::proceed;
    }
    const double cost = setup_.cost(*report.value);
    bracket.rungs[member.rung].standings.insert({cost, report.trial_id});
    changed_.insert(index->second);
    member.is_paused = true;
    if (std::isfinite(cost)) return Decision::pause;
    leave(report.trial_id);
    return Decision::stop;
  }

  [[nodiscard]] std::optional<int> next_decision(int trial_id, int iteration) const override {
    const auto index = bracket_of_.find(trial_id);
    if (index == bracket_of_.end()) return std::nullopt;
    const Bracket& bracket = brackets_[index->second];
    const Member& member = bracket.members.at(trial_id);
    const std::size_t rung = member.rung + (member.is_paused ? 1 : 0);
    if (rung == bracket.rungs.size()) return std::nullopt;
    return std::max(bracket.rungs[rung].iteration, iteration + 1);
  }

  void on_end(const TrialResult& trial) override { leave(trial.id); }

  std::optional<Order> next_order(const Outlook& outlook) override {
    if (outlook.idle && !brackets_.empty()) changed_.insert(brackets_.size() - 1);
    while (orders_.empty() && !changed_.empty()) {
      Bracket& bracket = brackets_[changed_.extract(changed_.begin()).value()];
      if (bracket.places == 0 || started_ == setup_.num_trials || outlook.idle) halve(bracket);
    }
    return detail::take_first(orders_);
  }

 private:
  struct Member {
    std::size_t rung = 0;  ///< The rung that it is at, or heading for.
    bool is_paused = false;
  };

  struct Rung {
    int iteration = 0;
    std::set<RungEntry> standings{};
  };

  struct Bracket {
    int places = 0;  ///< How many more trials it takes.
    std::vector<Rung> rungs{};
    std::map<int, Member> members{};  ///< Those that may yet go on.
  };

  void open_bracket() {
    const int halvings = most_halvings_ - static_cast<int>(brackets_.size()) % (most_halvings_ + 1);
    const double places = (most_halvings_ + 1) * std::pow(factor_, halvings) / (halvings + 1);
    Bracket bracket{static_cast<int>(std::min<double>(std::ceil(places - 1e-9), INT_MAX))};
    for (int left = halvings; left > 0; --left) {
      const auto at =
          static_cast<int>(std::lround(setup_.max_iterations / std::pow(factor_, left)));
      const bool is_new = bracket.rungs.empty() || at > bracket.rungs.back().iteration;
      if (is_new && at < setup_.max_iterations) bracket.rungs.push_back({at});
    }
    brackets_.push_back(std::move(bracket));
  }

  /// Judges the lowest rung that has members, once all of those have reached it.
  void halve(Bracket& bracket) {
    if (bracket.members.empty()) return;
    const auto place = [](const auto& entry) {
      return std::pair(entry.second.rung, entry.second.is_paused);
    };
    const Member last = std::ranges::min_element(bracket.members, {}, place)->second;
    if (!last.is_paused) return;
    const std::set<RungEntry>& standings = bracket.rungs[last.rung].standings;
    double places = std::max(1.0, std::floor(static_cast<double>(standings.size()) / factor_));
    for (const RungEntry& standing : standings) {
      const bool leads = places-- > 0;
      const auto member = bracket.members.find(standing.trial_id);
      if (member == bracket.members.end() || member->second.rung != last.rung) continue;
      orders_.push_back(leads ? Order::resume(standing.trial_id) : Order::stop(standing.trial_id));
      member->second = {last.rung + 1};
      if (!leads) leave(standing.trial_id);
    }
  }

  void leave(int trial_id) {
    const auto index = bracket_of_.extract(trial_id);
    if (!index) return;
    brackets_[index.mapped()].members.erase(trial_id);
    changed_.insert(index.mapped());
  }

  Setup setup_;
  double factor_;
  int most_halvings_ = 0;
  int started_ = 0;
  std::vector<Bracket> brackets_;
  std::unordered_map<int, std::size_t> bracket_of_;
  std::set<std::size_t> changed_;
  std::deque<Order> orders_;
};

}  // namespace

MakeScheduler hyperband(HyperBandOptions options) {
  return [options](const Setup& setup) {
    if (setup.max_iterations == 0) {
      throw Error(ErrorCode::invalid_argument,
                  "hyperband: it plans its brackets by max_iterations. Set that, or use asha.");
    }
    detail::check_setting("hyperband", "min_iterations", options.min_iterations, 1,
                          setup.max_iterations);
    detail::check_setting("hyperband", "reduction_factor", options.reduction_factor, 1.5);
    return detail::judging_all_goals(
        setup, [&](const Setup& own) { return std::make_unique<HyperBand>(own, options); });
  };
}

}  // namespace tuned::tune
