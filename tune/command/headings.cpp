#include "tune/command/headings.hpp"

#include "tune/command/line_kind.hpp"

namespace tuned::command {

void Headings::on_line(std::string_view line, bool amends) {
  if (trimmed(line).empty()) return;
  is_epoch_used_ = is_epoch_used_ || has_the_label_;
  has_the_label_ = line.find(label_) != std::string_view::npos;
  const std::optional<double> epoch = epoch_heading(line);
  if (const std::string split = split_heading(line); !split.empty()) {
    section_ = {split + '/', std::string(trimmed(line)), line.find_first_not_of(" \t")};
  } else if (!section_.name.empty()) {
    follow_section(line);
  }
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
  const bool names_an_epoch = epoch_in(line, "").has_value();
  if (section_.is_indented ? !is_indented : names_an_epoch && section_.is_in_an_epoch == true) {
    section_ = {};
  } else if (!section_.is_in_an_epoch && (names_an_epoch || has_the_label_)) {
    section_.is_in_an_epoch = !names_an_epoch;
  }
}

std::string Headings::text() const {
  if (is_epoch_used_ || epoch_line_.empty()) return section_.line;
  return section_.line.empty() ? epoch_line_ : epoch_line_ + ' ' + section_.line;
}

}  // namespace tuned::command
