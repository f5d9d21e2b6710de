#include "tune/command/save_order.hpp"

#include <algorithm>

namespace tuned::command {
namespace {

/// In less time than this, a program may get a whole iteration ahead of its halt.
constexpr double shortest_iteration_s = 2.5 * save_gap_s;
/// A save is near a line within this share of an iteration, and next to it within the second.
constexpr double near = 1.0 / 3;
constexpr double next_to = 0.1;

std::string without_digits(std::string file) {
  std::erase_if(file, [](char byte) { return byte >= '0' && byte <= '9'; });
  return file;
}

bool overlap(const std::set<std::string>& some, const std::set<std::string>& others) {
  return std::ranges::any_of(some, [&](const auto& file) { return others.contains(file); });
}

}  // namespace

void SaveOrder::on_write(double first_s, double last_s, const std::set<std::string>& files) {
  if (!is_saving()) saves_.push_back({first_s});
  saves_.back().last_s = last_s;
  if (!files.empty()) saves_.back().name = *files.begin();
  for (const std::string& file : files) saves_.back().files.insert(without_digits(file));
}

int SaveOrder::on_copied() {
  if (!is_saving()) saves_.push_back({-HUGE_VAL, -HUGE_VAL});  // No write was seen.
  saves_.back().number = ++copies_;
  // Of the saves before the first line, only the last can be chosen.
  if (lines_ == 0 && saves_.size() > 16) {
    saves_[1].files.merge(saves_[0].files);
    saves_.pop_front();
  }
  return copies_;
}

void SaveOrder::know(const std::set<std::string>& files, double lead_s) {
  for (const std::string& file : files) {
    by_the_first_line_.insert(without_digits(file));
    if (lead_s > latency_s) before_the_first_line_.insert(without_digits(file));
  }
}

void SaveOrder::on_line(double time_s) {
  Split split;
  if (lines_ == 0) {
    for (const Save& save : saves_) {
      if (save.first_s <= time_s) know(save.files, time_s - save.first_s);
    }
  } else {
    split = split_at(time_s);
    for (const auto& [file, side] : split.sides) sides_.emplace(file, side);
    leads_ = leads_ || (split.own < saves_.size() && saves_[split.own].first_s <= time_s);
    if (lines_ == 1 && split.own > 0 && saves_.front().first_s > line_s_ + latency_s && !waits_)
      first_distant_save_ = saves_.front().name;
    if (lines_ == 1) was_first_save_late_ = split.own == 0 && has_a_late_save(split);
  }
  for (; split.own > 0 && saves_.front().number != 0; --split.own) saves_.pop_front();
  if (split.own > 0) saves_.front().is_spent = true;
  ++lines_;
  iteration_s_ = time_s - std::exchange(line_s_, time_s);
  saved_by_s_ = gone_on_s_ = INFINITY;
}

void SaveOrder::begin_at(double time_s, double iteration_s) {
  lines_ = 3;
  line_s_ = time_s;
  iteration_s_ = iteration_s;
}

void SaveOrder::on_gone_on(double now_s, double next_line_s) {
  gone_on_s_ = now_s;
  iteration_s_ = next_line_s - line_s_;
  // A count's lines and its save come in any order, but there is one save for each count.
  const bool has_saved = !saves_.empty() && saves_.front().first_s <= line_s_;
  saved_by_s_ = has_saved || next_line_s == now_s ? line_s_ : now_s;
}

SaveOrder::Choice SaveOrder::if_next_line_at(double time_s) const {
  Split split = split_at(time_s);
  // Twice in a row from the start: it may be that it prints, waits, and only then saves.
  if (lines_ == 2 && was_first_save_late_ && has_a_late_save(split) &&
      declared_ == CheckpointOrder::unknown)
    split.choice.doubtful_file = saves_.back().name;
  // Not in the second iteration: it may be that it saves in every other one, well before it prints.
  const auto is_new = [this](const Save& save) { return save.first_s > line_s_; };
  if (lines_ == 2 && !first_distant_save_.empty() && declared_ == CheckpointOrder::unknown &&
      std::ranges::none_of(saves_, is_new))
    split.choice.doubtful_file = first_distant_save_;
  return split.choice;
}

bool SaveOrder::has_a_late_save(const Split& split) const {
  return waits_ && split.own < saves_.size();
}

SaveOrder::Choice SaveOrder::if_settled(double now_s) const {
  if (lines_ == 0 || saves_.empty()) return {};
  const bool is_held_up = waits_ && (!ever_trails() || quiet_s(now_s) >= shortest_iteration_s);
  if (std::isfinite(gone_on_s_)) {
    const Choice choice = split_at(line_s_ + iteration_s_).choice;
    return choice.doubtful_file.empty() ? choice : Choice{};
  }
  if (!is_held_up && quiet_s(now_s) < time_to_settle_s()) return {};
  const Choice choice = split_at(std::max(line_s_ + iteration_s_, now_s + latency_s)).choice;
  const bool awaits_a_save = declared_ == CheckpointOrder::print_then_save &&
                             choice.trailed_s == 0 && quiet_s(now_s) < iteration_s_;
  return choice.doubtful_file.empty() && !awaits_a_save ? choice : Choice{};
}

SaveOrder::Choice SaveOrder::at_end(double now_s, bool has_crashed) const {
  if (lines_ == 0) return {};
  const Choice choice = split_at(std::max(line_s_ + iteration_s_, now_s)).choice;
  const bool may_lack_a_part = (ever_trails() || choice.trailed_s > 0) && !waits_ &&
                               declared_ != CheckpointOrder::save_then_print &&
                               quiet_s(now_s) < latency_s;
  return has_crashed && may_lack_a_part ? Choice{} : choice;
}

double SaveOrder::quiet_s(double now_s) const {
  if (is_saving()) return 0;
  return now_s - std::max(line_s_, saves_.empty() ? 0 : saves_.back().last_s);
}

double SaveOrder::time_to_settle_s() const {
  if (declared_ == CheckpointOrder::save_then_print) return shortest_iteration_s;
  return std::max(latency_s, near * iteration_s_);
}

bool SaveOrder::knows_the_order() const {
  return lines_ > 1 || waits_ || declared_ == CheckpointOrder::save_then_print;
}

bool SaveOrder::needs(int number) const {
  return std::ranges::find(saves_, number, &Save::number) != saves_.end();
}

SaveOrder::Split SaveOrder::split_at(double next_line_s) const {
  Split split;
  const bool is_too_quick = !waits_ && next_line_s - line_s_ < shortest_iteration_s;
  for (std::size_t index = 0; index < saves_.size(); ++index) {
    const Save& save = saves_[index];
    if (save.first_s > std::min(next_line_s, gone_on_s_)) break;
    if (save.first_s <= line_s_ || (!is_too_quick && is_own(index, next_line_s, split)))
      split.own = index + 1;
  }
  if (split.own == 0 || is_too_quick) return split;
  const Save& save = saves_[split.own - 1];
  // One that went on past the acknowledgement may hold a part of the next state.
  const bool is_mixed =
      waits_ && save.first_s <= saved_by_s_ && save.last_s > saved_by_s_ && save.first_s <= line_s_;
  if (save.is_spent || is_mixed || save.last_s > next_line_s ||
      !is_more_than_a_start(split, next_line_s)) {
    return split;
  }
  split.choice.save = save.number;
  split.choice.trailed_s = std::max(save.last_s - line_s_, 0.0);
  return split;
}

SaveOrder::Place SaveOrder::place_of(std::size_t index, double next_line_s) const {
  const auto within = [&](double time_s) { return std::clamp(time_s, line_s_, next_line_s); };
  const double start_s = waits_ && saved_by_s_ < saves_[index].first_s ? saved_by_s_ : line_s_;
  Place place{within(saves_[index].first_s) - start_s, next_line_s - within(saves_[index].last_s)};
  for (std::size_t other = 0; other < saves_.size(); ++other) {
    const double busy_s = within(saves_[other].last_s) - within(saves_[other].first_s);
    if (other != index) (other < index ? place.before_s : place.after_s) -= busy_s;
  }
  return place;
}

bool SaveOrder::is_own(std::size_t index, double next_line_s, Split& split) const {
  const Save& save = saves_[index];
  const Place place = place_of(index, next_line_s);
  const auto learn = [&](Side side) {
    for (const std::string& file : save.files) split.sides.emplace(file, side);
    return side == Side::after_its_line;
  };
  const auto guess = [&](bool is_its_own) {
    split.choice.doubtful_file = save.name;
    return is_its_own;
  };
  const bool is_at_the_next_line = place.after_s <= latency_s;
  if (declared_ == CheckpointOrder::save_then_print) return false;
  if (waits_ && save.first_s <= saved_by_s_) return learn(Side::after_its_line);
  if (declared_ == CheckpointOrder::print_then_save)
    return (waits_ && split.own == 0 && !ever_trails()) || place.share() < 1 - next_to;
  if (has_side(save, Side::after_its_line)) return !is_at_the_next_line || place.share() < 1 - near;
  if (has_side(save, Side::before_its_line)) return false;
  const bool is_first = was_saved_first(save);
  if (waits_ && (is_first || is_at_the_next_line)) return false;
  const bool is_expected =
      is_first || is_at_the_next_line || overlap(save.files, by_the_first_line_);
  if (place.share() >= 1 - (is_expected ? near : next_to))
    return !is_at_the_next_line && learn(Side::before_its_line);
  if (!is_first)
    return place.share() <= near ? learn(Side::after_its_line) : !waits_ && guess(true);
  // A long save of several files may have paused.
  const Save& last = saves_.back();
  const bool goes_on = !overlap(save.files, last.files) && was_saved_first(last) &&
                       place_of(saves_.size() - 1, next_line_s).share() >= 1 - near;
  if (place.share() >= near || goes_on) return learn(Side::before_its_line);
  return guess(place.share() < next_to);
}

/// Whether such a file has come before a line: the first one, or the current one.
bool SaveOrder::was_saved_first(const Save& save) const {
  return overlap(save.files, before_the_first_line_) ||
         std::ranges::any_of(saves_, [&](const Save& other) {
           return other.last_s <= line_s_ && other.last_s > line_s_ - latency_s &&
                  overlap(save.files, other.files);
         });
}

/// What a program writes as it starts, such as its settings, is not its first iteration's state.
bool SaveOrder::is_more_than_a_start(const Split& split, double next_line_s) const {
  const Save& save = saves_[split.own - 1];
  if (lines_ > 1 || knows_the_order() || std::isinf(save.first_s)) return true;
  const double gap_s = line_s_ - save.last_s;
  const bool is_next_line_known = next_line_s < line_s_ + iteration_s_ || std::isfinite(gone_on_s_);
  if (gap_s <= (is_next_line_known ? near * (next_line_s - line_s_) : 0) ||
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

}  // namespace tuned::command
