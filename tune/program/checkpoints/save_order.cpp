#include "tune/program/checkpoints/save_order.hpp"

#include <algorithm>
#include <iterator>

#include "runtime/base/text.hpp"

namespace tuned::program {
namespace {

/// With shorter iterations, a program may run a whole one before a halt takes effect.
constexpr double shortest_iteration_s = 2.5 * save_gap_s;
/// Shares of an iteration within which a save is near a metric line, or next to it.
constexpr double near = 1.0 / 3;
constexpr double next_to = 0.1;

/// Within this share, and within latency_s, a save is at its line.
constexpr double at_line_share = 0.05;
/// Saves that come every so many steps are twice as far from the second line as from the first.
constexpr double most_drift = 1.6;
/// Two iterations' training times differ by at most this share.
constexpr double jitter = 0.25;

bool has_drifted(double first_gap_s, double gap_s) {
  return gap_s > most_drift * first_gap_s && gap_s > first_gap_s + latency_s;
}

bool overlap(const std::set<std::string>& some, const std::set<std::string>& others) {
  return std::ranges::any_of(some, [&](const auto& file) { return others.contains(file); });
}

}  // namespace

bool SaveOrder::Place::is_far(double gap_s) const {
  return gap_s > latency_s && gap_s > at_line_share * (before_s + after_s);
}

SaveOrder::Place SaveOrder::Place::with(const std::vector<Halts::Halt>& hidden,
                                        const Save& save) const {
  Place place = *this;
  for (const Halts::Halt& halt : hidden)
    (halt.time_s < save.last_s ? place.before_s : place.after_s) += halt.length_s;
  return place;
}

void SaveOrder::on_write(double first_s, double last_s, const std::set<std::string>& files,
                         const std::string& state_file) {
  if (!is_saving()) saves_.push_back({first_s});
  saves_.back().last_s = last_s;
  if (!state_file.empty()) saves_.back().name = state_file;
  for (const std::string& file : files) saves_.back().files.insert(without_digits(file));
}

void SaveOrder::on_found_open(const std::string& file) { unfinished_.insert(without_digits(file)); }

void SaveOrder::redate(double time_s) {
  if (!is_saving()) return;
  Save& save = saves_.back();
  save.first_s = save.last_s = time_s;
  save.is_spent = lines() > 1 && time_s <= history_.previous_line_s();
}

int SaveOrder::on_copied() {
  if (!is_saving()) saves_.push_back({-HUGE_VAL, -HUGE_VAL});  // No write was seen.
  saves_.back().number = ++copies_;
  // Of the saves before the first line, only the last can be chosen.
  if (lines() == 0 && saves_.size() > 16) {
    saves_[1].files.merge(saves_[0].files);
    saves_.pop_front();
  }
  return copies_;
}

void SaveOrder::on_line(double time_s) {
  Split split;
  if (lines() > 0) {
    split = split_at_line(time_s);
    halts_.on_iteration(line_s(), time_s);
    for (const auto& [file, side] : split.sides) sides_.emplace(file, side);
    leads_ = leads_ || (split.own < saves_.size() && saves_[split.own].first_s <= time_s);
    training_s_ = std::max(training_s_, split.training_s);
    if (lines() == 1 && split.choice.is_tentative) tentative_file_ = saves_[split.own - 1].name;
    if (lines() == 1) was_first_save_late_ = split.own == 0 && has_a_late_save(split);
  }
  iteration_s_ = time_s - line_s() + length_of(split.hidden);
  history_.on_line(time_s);
  for (const Save& save : saves_) {
    if (save.first_s > time_s || save.number == 0) break;
    for (const std::string& file : save.files) history_.on_save(file, {save.first_s, save.last_s});
  }
  for (; split.own > 0 && saves_.front().number != 0; --split.own) saves_.pop_front();
  if (split.own > 0) saves_.front().is_spent = true;
  saved_by_s_ = gone_on_s_ = INFINITY;
}

void SaveOrder::begin_after(SaveHistory history) {
  history_ = std::move(history);
  began_in_mid_run_ = true;
  saved_by_s_ = gone_on_s_ = INFINITY;
  iteration_s_ = line_s() - history_.previous_line_s();
}

void SaveOrder::on_gone_on(double now_s, double next_line_s) {
  gone_on_s_ = now_s;
  iteration_s_ = next_line_s - line_s();
  // A count's lines and its save come in any order, but there is one save for each count.
  const bool has_saved = !saves_.empty() && saves_.front().first_s <= line_s();
  saved_by_s_ = has_saved || next_line_s == now_s ? line_s() : now_s;
}

SaveOrder::Choice SaveOrder::if_next_line_at(double time_s) const {
  Split split = split_at_line(time_s);
  // The first two saves were both late: the program may print, wait, and only then save.
  if (lines() == 2 && was_first_save_late_ && has_a_late_save(split) &&
      declared_ == CheckpointOrder::unknown)
    split.choice.doubtful_file = saves_.back().name;
  // No save in iteration 2: the program may save in every other one, well before it prints.
  const auto is_new = [this](const Save& save) { return save.first_s > line_s(); };
  if (lines() == 2 && !tentative_file_.empty() && std::ranges::none_of(saves_, is_new))
    split.choice.doubtful_file = tentative_file_;
  return split.choice;
}

bool SaveOrder::has_a_late_save(const Split& split) const {
  return waits_ && split.own < saves_.size();
}

SaveOrder::Choice SaveOrder::if_settled(double now_s) const {
  if (lines() == 0 || saves_.empty()) return {};
  const bool is_held_up = waits_ && (!ever_trails() || quiet_s(now_s) >= shortest_iteration_s);
  if (std::isfinite(gone_on_s_)) {
    const Choice choice = split_at_line(line_s() + iteration_s_).choice;
    return choice.doubtful_file.empty() ? choice : Choice{};
  }
  if (!is_held_up && quiet_s(now_s) < time_to_settle_s()) return {};
  const Choice choice = split_at(std::max(line_s() + iteration_s_, now_s + latency_s)).choice;
  const bool awaits_a_save = declared_ == CheckpointOrder::print_then_save &&
                             choice.trailed_s == 0 && quiet_s(now_s) < iteration_s_;
  return choice.doubtful_file.empty() && !choice.is_tentative && !awaits_a_save ? choice : Choice{};
}

SaveOrder::Choice SaveOrder::at_end(double now_s, bool has_crashed) const {
  if (lines() == 0) return {};
  const Choice choice = split_at(std::max(line_s() + iteration_s_, now_s)).choice;
  const bool may_lack_a_part = (ever_trails() || choice.trailed_s > 0) && !waits_ &&
                               declared_ != CheckpointOrder::save_then_print &&
                               quiet_s(now_s) < latency_s;
  return has_crashed && may_lack_a_part ? Choice{} : choice;
}

std::string SaveOrder::misjudged_file() const {
  for (const Save& save : saves_) {
    const double gap_s = save.first_s - line_s();
    if (has_side(save, Side::before_its_line) &&
        std::abs(gap_s - training_s_) < jitter * training_s_)
      return save.name;
  }
  return {};
}

bool SaveOrder::has_trained_since_saving() const {
  return is_steps_behind(saves_.empty() ? Save{} : saves_.back());
}

double SaveOrder::quiet_s(double now_s) const {
  if (is_saving()) return 0;
  return now_s - std::max(line_s(), saves_.empty() ? 0 : saves_.back().last_s);
}

double SaveOrder::time_to_settle_s() const {
  if (declared_ == CheckpointOrder::save_then_print) return shortest_iteration_s;
  return std::max(latency_s, near * iteration_s_);
}

bool SaveOrder::knows_the_order() const {
  return lines() > 1 || waits_ || declared_ == CheckpointOrder::save_then_print;
}

bool SaveOrder::needs(int number) const {
  return std::ranges::find(saves_, number, &Save::number) != saves_.end();
}

SaveOrder::Split SaveOrder::split_at_line(double next_line_s) const {
  return waits_ ? split_at(next_line_s)
                : split_at(next_line_s, halts_.hidden(line_s(), next_line_s));
}

SaveOrder::Split SaveOrder::split_at(double next_line_s, std::vector<Halts::Halt> hidden) const {
  const bool is_too_quick =
      !waits_ && next_line_s - line_s() + length_of(hidden) < shortest_iteration_s;
  Split split{.choice = {.is_too_quick = is_too_quick}, .hidden = std::move(hidden)};
  for (std::size_t index = 0; index < saves_.size(); ++index) {
    const Save& save = saves_[index];
    if (save.first_s > std::min(next_line_s, gone_on_s_)) break;
    if (save.first_s <= line_s() || (!is_too_quick && is_own(index, next_line_s, split)))
      split.own = index + 1;
  }
  if (split.own == 0 || is_too_quick) return split;
  const Save& save = saves_[split.own - 1];
  // One that went on past the acknowledgement may hold a part of the next state.
  const bool is_mixed = waits_ && save.first_s <= saved_by_s_ && save.last_s > saved_by_s_ &&
                        save.first_s <= line_s();
  if (save.is_spent || is_mixed || save.last_s > next_line_s ||
      !is_more_than_a_start(split, next_line_s)) {
    return split;
  }
  if (is_steps_behind(save)) return split;
  split.choice.save = save.number;
  split.choice.trailed_s = std::max(save.last_s - line_s(), 0.0);
  return split;
}

SaveOrder::Place SaveOrder::place_of(std::size_t index, double next_line_s) const {
  const auto within = [&](double time_s) { return std::clamp(time_s, line_s(), next_line_s); };
  const double start_s = waits_ && saved_by_s_ < saves_[index].first_s ? saved_by_s_ : line_s();
  Place place{within(saves_[index].first_s) - start_s, next_line_s - within(saves_[index].last_s)};
  for (std::size_t other = 0; other < saves_.size(); ++other) {
    const double busy_s = within(saves_[other].last_s) - within(saves_[other].first_s);
    if (other != index) (other < index ? place.before_s : place.after_s) -= busy_s;
  }
  return place;
}

bool SaveOrder::is_own(std::size_t index, double next_line_s, Split& split) const {
  const Save& save = saves_[index];
  const Place seen = place_of(index, next_line_s);
  const Place place = seen.with(split.hidden, save);
  const bool is_at_the_next_line = place.after_s <= latency_s;
  if (declared_ == CheckpointOrder::save_then_print) return false;
  if (waits_ && save.first_s <= saved_by_s_) {
    for (const std::string& file : save.files) split.sides.emplace(file, Side::after_its_line);
    return true;
  }
  if (declared_ == CheckpointOrder::by_steps) return !place.is_far(place.before_s);
  const bool trails =
      declared_ == CheckpointOrder::print_then_save || has_side(save, Side::after_its_line);
  if (trails && is_saved_again(save, next_line_s)) return false;
  if (declared_ == CheckpointOrder::print_then_save)
    return (waits_ && split.own == 0 && !ever_trails()) || place.share() < 1 - next_to;
  if (trails) return !is_at_the_next_line || place.share() < 1 - near;
  if (has_side(save, Side::before_its_line)) return false;
  // A long halt at the line uses up the program's waits, so the next save can come at once.
  if (const std::optional<double> lead_s = lead_of_earlier_save(save, seen)) {
    if (*lead_s > latency_s && !save.name.empty()) split.choice.doubtful_file = save.name;
    return false;
  }
  return seems_own(index, next_line_s, split);
}

/// Whether the line has had its save of these files, and the program saves them in epochs without a
/// line too. One save in several pieces would not be spread over the iteration.
bool SaveOrder::is_saved_again(const Save& save, double next_line_s) const {
  const double margin_s = next_to * (next_line_s - line_s());
  double first_s = save.first_s;
  double last_s = save.first_s;
  const auto note = [&](double time_s) {
    if (time_s < line_s() - std::min(latency_s, margin_s) || time_s > next_line_s - latency_s)
      return;
    first_s = std::min(first_s, time_s);
    last_s = std::max(last_s, time_s);
  };
  for (const Save& other : saves_) {
    if (!other.is_spent && other.name == save.name &&
        std::ranges::includes(other.files, save.files))
      note(other.last_s);
  }
  if (const auto unwatched = history_.newest(save.files);
      unwatched && began_in_mid_run_ && !overlap(save.files, unfinished_))
    note(unwatched->last_s);
  return !save.name.empty() && save.first_s - first_s > shortest_iteration_s &&
         last_s - first_s > std::max(latency_s, margin_s);
}

/// For a watch that began at the line: how long before it the same files were saved whole, if that
/// was late in their iteration, and this save is early in the next.
std::optional<double> SaveOrder::lead_of_earlier_save(const Save& save, const Place& place) const {
  if (!began_in_mid_run_) return std::nullopt;
  std::set<std::string> whole;
  std::ranges::set_difference(save.files, unfinished_, std::inserter(whole, whole.end()));
  const auto earlier = history_.before_this_line(whole);
  if (!earlier) return std::nullopt;
  const double lead_s = line_s() - earlier->last_s;
  const double offset_s = earlier->first_s - history_.previous_line_s();
  // Before the first line, it may have saved its untrained state.
  const bool was_late = lead_s < offset_s && (lines() > 1 || lead_s <= latency_s);
  return was_late && has_drifted(place.before_s, offset_s) ? std::optional(lead_s) : std::nullopt;
}

/// Guesses whether a save belongs to the current line, for files whose order is not known yet.
bool SaveOrder::seems_own(std::size_t index, double next_line_s, Split& split) const {
  const Save& save = saves_[index];
  const Place place = place_of(index, next_line_s).with(split.hidden, save);
  const auto learn = [&](Side side) {
    for (const std::string& file : save.files) split.sides.emplace(file, side);
    return side == Side::after_its_line;
  };
  const auto guess = [&](bool is_its_own) {
    if (!save.name.empty()) split.choice.doubtful_file = save.name;
    return is_its_own;
  };
  const bool is_at_the_next_line = place.after_s <= latency_s;
  const bool is_first = was_saved_first(save);
  if (waits_ && (is_first || is_at_the_next_line)) return false;
  const auto leads = [&] {
    if (!place.is_far(place.after_s)) return !is_at_the_next_line && learn(Side::before_its_line);
    if (!leads_steadily(save, place)) return guess(false);
    split.training_s = place.before_s;
    return learn(Side::before_its_line);
  };
  const bool is_expected =
      is_first || is_at_the_next_line || history_.before_the_first_line(save.files);
  if (place.share() >= 1 - (is_expected ? near : next_to)) return leads();
  if (!is_first) {
    if (place.share() > near) return !waits_ && guess(!is_expected);
    if (!place.is_far(place.before_s) || waits_) return learn(Side::after_its_line);
    if (lines() > 1)
      return trails_steadily(save, place) ? learn(Side::after_its_line) : guess(true);
    return split.choice.is_tentative = true;
  }
  // A long save of several files may have paused.
  const Save& last = saves_.back();
  const bool goes_on =
      !overlap(save.files, last.files) && was_saved_first(last) &&
      place_of(saves_.size() - 1, next_line_s).with(split.hidden, last).share() >= 1 - near;
  if (goes_on) return learn(Side::before_its_line);
  return place.share() >= near ? leads() : guess(place.share() < next_to);
}

/// Whether the same files came as long after the previous line. If not, the program may save by
/// steps, or in only some iterations and before a long validation.
bool SaveOrder::trails_steadily(const Save& save, const Place& place) const {
  const auto previous = history_.before_this_line(save.files);
  return previous && !has_drifted(previous->first_s - history_.previous_line_s(), place.before_s);
}

/// Whether the save is as far ahead of its line as the previous one was, and the first one held a
/// trained state. A program that saves as it starts, and then well after each line, is much alike.
bool SaveOrder::leads_steadily(const Save& save, const Place& place) const {
  if (const auto previous = history_.before_this_line(save.files)) {
    const double lead_s = line_s() - previous->last_s;
    if (place.is_far(lead_s) && has_drifted(lead_s, place.after_s)) return false;
  }
  const auto first = history_.before_the_first_line(save.files);
  if (!first || history_.first_line_s() - first->last_s <= latency_s) return true;
  const double start_up_s = first->first_s - place.before_s;
  if (start_up_s < -jitter * place.before_s - latency_s) return false;  // Too early to be trained.
  // After a long start-up, there is no telling whether the first save was trained.
  constexpr double short_start_up_s = 0.25;
  return place.share() >= 1 - near || start_up_s <= std::max(place.before_s, short_start_up_s);
}

/// Whether such a file has come before a line: the first one, or the current one.
bool SaveOrder::was_saved_first(const Save& save) const {
  const auto first = history_.before_the_first_line(save.files);
  return (first && history_.first_line_s() - first->first_s > latency_s) ||
         std::ranges::any_of(saves_, [&](const Save& other) {
           return other.last_s <= line_s() && other.last_s > line_s() - latency_s &&
                  overlap(save.files, other.files);
         });
}

bool SaveOrder::is_steps_behind(const Save& save) const {
  return declared_ == CheckpointOrder::by_steps && !began_in_mid_run_ &&
         line_s() - save.last_s > std::max(latency_s, at_line_share * iteration_s_);
}

/// What a program writes as it starts, such as its settings, is not its first iteration's state.
bool SaveOrder::is_more_than_a_start(const Split& split, double next_line_s) const {
  const Save& save = saves_[split.own - 1];
  if (began_in_mid_run_ || knows_the_order() || std::isinf(save.first_s)) return true;
  const double gap_s = line_s() - save.last_s;
  const bool is_next_line_known =
      next_line_s < line_s() + iteration_s_ || std::isfinite(gone_on_s_);
  if (gap_s <= (is_next_line_known ? near * (next_line_s - line_s()) : 0) ||
      gap_s <= std::min(latency_s, next_to * iteration_s_ + save_gap_s)) {
    return true;
  }
  return std::any_of(saves_.begin() + static_cast<std::ptrdiff_t>(split.own), saves_.end(),
                     [&](const Save& later) { return overlap(save.files, later.files); });
}

bool SaveOrder::has_side(const Save& save, Side side) const {
  return std::ranges::any_of(save.files, [&](const std::string& file) {
    const auto known = sides_.find(file);
    return known != sides_.end() && known->second == side;
  });
}

bool SaveOrder::ever_trails() const {
  return declared_ == CheckpointOrder::print_then_save ||
         std::ranges::any_of(
             sides_, [](const auto& entry) { return entry.second == Side::after_its_line; });
}

}  // namespace tuned::program
