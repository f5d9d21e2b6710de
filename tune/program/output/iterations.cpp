#include "tune/program/output/iterations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

namespace tuned::program {

Iterations::Iterations(std::string count, int start, const tune::Metrics& restored,
                       std::optional<bool> repeats)
    : name_(std::move(count)),
      restored_(restored),
      start_(start),
      newest_(start),
      repeats_(name_.empty() ? false : repeats) {
  if (const auto found = restored.find(name_); found != restored.end() && start_ > 0) {
    highest_ = found->second;
    offset_ = start_ > std::ceil(highest_) ? 1 : 0;
  }
}

/// The counts 0, 1, 2 name the iteration that has just ended. Others, such as 0, 0.5, 1 and 0, 1,
/// 100, say how much is done.
void Iterations::settle_offset() {
  if (count_ <= highest_) return;
  if (highest_ == 0) {
    offset_ = count_ == 1 ? 1 : 0;
  } else if (count_ != std::floor(count_) || (highest_ == 1 && count_ > 2)) {
    offset_ = 0;
  }
  highest_ = count_;
}

int Iterations::number_of(const tune::Metrics& row) {
  if (name_.empty()) return newest_ + 1;
  if (const auto found = row.find(name_); found != row.end()) count_ = found->second;
  if (std::isnan(count_) || count_ < 0 || count_ >= INT_MAX - 2) {
    throw Error(ErrorCode::failed, fmt::format("`iteration` names \"{}\", but the command had "
                                               "printed no such count by the time of the metric.",
                                               name_));
  }
  settle_offset();
  return std::max(1, static_cast<int>(std::ceil(count_)) + offset_);
}

/// Whether a resumed program repeats its restored metrics, or has gone back to an earlier epoch.
bool Iterations::is_done_again(const tune::Metrics& row) {
  for (const char* count : {"epoch", "step"}) {
    if (!row.contains(count) || !restored_.contains(count)) continue;
    const double now = row.at(count);
    const double then = restored_.at(count);
    // One that reads its checkpoint may count from the start again, and steps within an epoch.
    const bool counts_anew = now <= 1 || count == std::string_view("step");
    if (has_started_afresh_ ? now <= then : now < then && !counts_anew) is_catching_up_ = true;
    if (is_catching_up_) return now <= then;
    return now == then && std::ranges::all_of(row, [this](const auto& metric) {
             return !restored_.contains(metric.first) ||
                    restored_.at(metric.first) == metric.second ||
                    (metric.first != "epoch" && restored_.contains("step") &&
                     metric.first != "step");
           });
  }
  return false;
}

std::vector<Iteration> Iterations::add(Row row) {
  if (name_.empty() && start_ > 0 && newest_ == start_ && is_done_again(row.metrics)) return {};
  if (row.amends && name_.empty()) return {{newest_, std::move(row), true}};
  const int number = number_of(row.metrics);
  if (number <= start_ && newest_ == start_) return {};  // Repeats a restored iteration.
  if (number < newest_) {
    throw Error(
        ErrorCode::failed,
        fmt::format(
            "\"{}\" went back to {}. Set `iteration` to a count that only rises, or leave it out.",
            name_, count_));
  }
  if (number == newest_) {
    repeats_ = true;
    if (!held_) return {{number, std::move(row), true}};
    row.metrics.merge(held_->row.metrics);
    held_->row = std::move(row);
    return {};
  }
  if (!repeats_ && newest_ > start_) repeats_ = false;
  newest_ = number;
  std::vector<Iteration> complete;
  if (held_ && !held_->row.span_s) held_->row.span_s = held_->row.time_s - held_since_s_;
  if (held_) complete.push_back(*std::move(held_));
  held_since_s_ = row.time_s;
  held_ = Iteration{number, std::move(row)};
  if (repeats_ == false) complete.push_back(*release());
  return complete;
}

}  // namespace tuned::program
