#include "tune/program/checkpoints/save_history.hpp"

#include <algorithm>
#include <utility>

#include "runtime/base/text.hpp"

namespace tuned::program {
namespace {

using Span = SaveHistory::Span;
using Spans = std::map<std::string, Span>;

/// on_line() may come an iteration late, when the next save has been seen already.
constexpr std::size_t max_spans_kept = 3;

void keep_the_later(Spans& spans, const std::string& file, Span span) {
  Span& known = spans.try_emplace(file, span).first->second;
  if (span.last_s > known.last_s) known = span;
}

std::optional<Span> last_of(const Spans& spans, const SaveHistory::Files& files) {
  std::optional<Span> last;
  for (const std::string& file : files) {
    const auto found = spans.find(file);
    if (found != spans.end() && (!last || found->second.last_s > last->last_s))
      last = found->second;
  }
  return last;
}

}  // namespace

void SaveHistory::on_line(double time_s) {
  previous_line_s_ = std::exchange(line_s_, time_s);
  if (++lines_ == 1) first_line_s_ = time_s;
  before_this_line_.clear();
  for (const auto& [file, spans] : std::exchange(after_this_line_, {})) {
    for (const Span& span : spans) on_save(file, span);
  }
}

void SaveHistory::on_save(const std::string& file, Span span) {
  const std::string family = without_digits(file);
  if (lines_ == 0 || span.first_s > line_s_) {
    std::vector<Span>& spans = after_this_line_[family];
    spans.insert(std::ranges::upper_bound(spans, span.last_s, {}, &Span::last_s), span);
    if (spans.size() > max_spans_kept) spans.erase(spans.begin());
    return;
  }
  if (span.first_s <= first_line_s_) keep_the_later(before_the_first_line_, family, span);
  if (span.first_s > previous_line_s_) keep_the_later(before_this_line_, family, span);
}

std::optional<Span> SaveHistory::before_the_first_line(const Files& files) const {
  return last_of(before_the_first_line_, files);
}

std::optional<Span> SaveHistory::before_this_line(const Files& files) const {
  return last_of(before_this_line_, files);
}

std::optional<Span> SaveHistory::newest(const Files& files) const {
  Spans spans = before_this_line_;
  for (const auto& [file, later] : after_this_line_) spans[file] = later.back();
  return last_of(spans, files);
}

}  // namespace tuned::program
