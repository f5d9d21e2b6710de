#include "tune/command/headings.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include "tune/command/line_kind.hpp"

namespace tuned::command {
namespace {

bool is_training(const std::string& section) { return boost::istarts_with(section, "train"); }

}  // namespace

void Headings::on_line(std::string_view line, bool amends) {
  unended_.reset();
  if (trimmed(line).empty()) return;
  is_epoch_used_ = is_epoch_used_ || has_the_label_;
  has_the_label_ = line.find(label_) != std::string_view::npos;
  const std::optional<double> epoch = epoch_heading(line);
  const bool is_first_line = !section_.has_lines;
  if (const std::string split = split_heading(line); !split.empty()) {
    if (section_.name == split + '/' && !section_.is_indented && section_.label_count > 1 &&
        !is_training(split))
      unended_ = {section_.line, section_.row_count == section_.label_count,
                  section_.row_count == 0};
    section_ = {split + '/', std::string(trimmed(line)), line.find_first_not_of(" \t")};
  } else if (!section_.name.empty()) {
    follow_section(line);
  }
  const std::size_t at = line.find(label_);
  if (has_the_label_ && (at == 0 || !is_in_a_name(line[at - 1]))) on_label(line, is_first_line);
  if (epoch) {
    epoch_ = epoch;
    epoch_line_ = trimmed(line);
  }
  if (!epoch && !amends) return;
  is_epoch_new_ = true;
  is_epoch_used_ = false;
}

void Headings::follow_section(std::string_view line) {
  const bool is_indented = line.find_first_not_of(" \t") > section_.indent;
  if (!section_.has_lines) section_.is_indented = is_indented;
  section_.has_lines = true;
  const std::optional<double> epoch = epoch_in(line, "");
  const bool names_an_epoch = epoch.has_value();
  const bool is_over =
      section_.only_epoch ? epoch > section_.only_epoch : section_.is_in_an_epoch == true;
  if (section_.is_indented ? !is_indented : names_an_epoch && is_over) {
    section_ = {};
  } else if (!section_.is_in_an_epoch && (names_an_epoch || has_the_label_)) {
    section_.is_in_an_epoch = !names_an_epoch;
  }
}

void Headings::on_label(std::string_view line, bool is_first_line) {
  const Counts before = std::exchange(counts_, {epoch_in(line, ""), step_in(line)});
  has_a_count_ = counts_ != Counts{};
  if (section_.name.empty() || ++section_.label_count > 1 || !has_a_count_) return;
  section_.has_counts = true;
  if (counts_ == before) section_.only_epoch = counts_.first;
  // Training often goes on with no new heading, also after a section that lacks the metric.
  section_.is_apart = !is_training(section_.name) && (is_first_line || counts_ == before);
}

std::string Headings::text() const {
  const bool goes_on = !section_.is_indented && section_.label_count > 1;
  std::string section = section_.line + (goes_on ? " ..." : "");
  if (is_epoch_used_ || epoch_line_.empty()) return section;
  return section.empty() ? epoch_line_ : epoch_line_ + ' ' + section;
}

}  // namespace tuned::command
