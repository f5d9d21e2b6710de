#include "tune/program/output/text/line_joiner.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "tune/program/output/text/line_kind.hpp"
#include "tune/program/output/text/pieces.hpp"

namespace tuned::program {
namespace {

constexpr std::size_t max_document_bytes = std::size_t{64} << 20U;

/// Tells "Epoch 3 train: 10%" from "Epoch 3 valid: 10%".
LineKind title_of(std::string_view state) {
  const std::size_t end = std::min(state.find('%'), state.size());
  return kind_of(state, Pair{.name = "", .name_at = end, .number_at = state.size()}, false);
}

std::string count_in(std::string_view bar) {
  static const RE2 pattern(R"((\d+/\d+))", RE2::Latin1);
  std::string count;
  RE2::PartialMatch(as_piece(bar), pattern, &count);
  return count;
}

/// Whether a bar that was left at `former`, such as "57/63", ends with `count`.
bool completes(const std::string& count, const std::string& former) {
  if (count.empty() || former.empty()) return false;
  const std::string total = former.substr(former.find('/') + 1);
  return count == former || count == total + '/' + total;
}

}  // namespace

LineJoiner::LineJoiner(std::string count, Take take)
    : count_(std::move(count)),
      take_(std::move(take)),
      screen_({[this](std::string_view line, bool is_a_bar) { on_line(line, is_a_bar); },
               [this](std::string_view state, bool is_left) { on_draw(state, is_left); }}) {}

void LineJoiner::add(std::string_view bytes, double now_s) {
  now_s_ = now_s;
  screen_.add(bytes);
  if (bytes.find_first_not_of('\r') != std::string_view::npos) drawn_at_s_ = now_s;
  // An epoch is over as soon as a bar shows the next one, long before that bar is redrawn.
  shown_epoch_ = epoch_in(screen_.bar(), count_, false);
  if (bar_ && shown_epoch_ && *shown_epoch_ != bar_->epoch) release_bar(true);
}

void LineJoiner::finish() {
  now_s_ = drawn_at_s_;
  screen_.finish();
  release_bar(false);
  release_lines();
}

void LineJoiner::on_draw(std::string_view state, bool is_left) {
  const double time_s = is_left ? now_s_ : std::exchange(drawn_at_s_, now_s_);
  ++draws_;
  const std::optional<double> epoch = epoch_in(state, count_);
  if (!epoch) {
    if (bar_ && !bar_->is_left) bar_.reset();  // It was wiped out.
    return;
  }
  // Another bar below it, or a line of text, makes a bar leave its row and come back.
  if (bar_ &&
      (*epoch != bar_->epoch || (bar_->is_left && title_of(state) != title_of(bar_->state))))
    release_bar(*epoch != bar_->epoch);
  bar_ = Bar{std::string(state), *epoch, bar_ ? bar_->began_s : time_s, time_s, is_left};
  if (is_left && state.find("%|") == std::string_view::npos)
    release_bar(*epoch != bar_->epoch);  // Only tqdm's bars return to a row.
}

void LineJoiner::on_line(std::string_view line, bool is_a_bar) {
  drawn_at_s_ = now_s_;
  const int draws = std::exchange(draws_, 0);
  if (is_a_bar && epoch_in(line, count_)) return;
  if (is_a_bar) {
    const std::string count = count_in(line);
    // A Keras bar may be interrupted after its first step.
    const bool may_go_on = draws > 1 || (count.starts_with("1/") && count != "1/1" &&
                                         line.find("/step") != std::string_view::npos);
    const std::string former = std::exchange(bar_count_, may_go_on ? count : "");
    if (draws == 1 && completes(count, former))
      return take_({{std::string(line)}, now_s_, {}, true, true});
  }
  if (depth_ > 0 && (!may_be_in_a_document(line) || document_bytes_ > max_document_bytes))
    release_lines();
  std::string_view json = line;
  if (depth_ == 0) {
    json = line.substr(document_start(line).value_or(line.size()));
    if (json.empty() || depth_of(json) <= 0 || !may_be_in_a_document(json))
      return take_({{std::string(line)}, now_s_, {}, is_a_bar});
  }
  document_.emplace_back(line);
  document_bytes_ += line.size() + sizeof(std::string);
  depth_ += depth_of(json);
  if (depth_ > 0) return;
  depth_ = 0;
  document_bytes_ = 0;
  take_({std::exchange(document_, {}), now_s_});
}

void LineJoiner::release_bar(bool has_gone_on) {
  std::optional<Bar> bar = std::exchange(bar_, {});
  if (!bar) return;
  Passage passage{{std::move(bar->state)}, bar->time_s, {}, true};
  if (has_gone_on) passage.span_s = bar->time_s - bar->began_s;
  take_(passage);
}

void LineJoiner::release_lines() {
  depth_ = 0;
  document_bytes_ = 0;
  for (std::string& line : std::exchange(document_, {})) take_({{std::move(line)}, now_s_});
}

}  // namespace tuned::program
