#include "tune/program/output/headings.hpp"

#include <re2/re2.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>

#include "tune/program/output/text/pieces.hpp"

namespace tuned::program {
namespace {

constexpr std::size_t max_kinds_outside = 100;
constexpr std::size_t max_title_bytes = 60;

bool is_training(const std::string& section) { return boost::istarts_with(section, "train"); }

}  // namespace

void Headings::on_line(std::string_view line, bool amends) {
  unended_.reset();
  if (trimmed(line).empty()) return;
  is_epoch_used_ = is_epoch_used_ || has_the_label_;
  const std::size_t at = line.find(label_);
  has_the_label_ = at != std::string_view::npos;
  follow_topic(line);
  follow_title(line);
  const std::optional<double> epoch = epoch_heading(line);
  const bool is_first_line = !section_.has_lines;
  if (const std::string split = split_heading(line); !split.empty()) {
    unended_ = ended_by(split);
    section_ = {split + '/', std::string(trimmed(line)), line.find_first_not_of(" \t")};
  } else if (!section_.name.empty()) {
    follow_section(line);
  }
  if (has_the_label_ && (at == 0 || !is_in_a_name(line[at - 1]))) {
    title_.is_used = true;
    on_label(line, is_first_line);
    on_value(line, at, is_first_line);
  }
  if (epoch) {
    epoch_ = epoch;
    epoch_line_ = trimmed(line);
  }
  if (!epoch && !amends) return;
  is_epoch_new_ = true;
  is_epoch_used_ = false;
}

void Headings::follow_topic(std::string_view line) {
  static const RE2 topic(
      R"((?i)\W*((?:train|test|fitt|runn|validat)ing on |)"
      R"((?:data ?set|data|corpus|task|benchmark|model|algorithm|classifier) ?[:=]) *([a-z][\w./-]*)\W*)",
      RE2::Latin1);
  // These go on with the same model, so the last value is the result.
  static const RE2 stage("(?i)phase|stage|tun(?:e|ing)|fr[eo]+z|warm|restart|resum|layers");
  const std::optional<double> epoch = epoch_in(line, "");
  const bool starts_over = epoch && *epoch < std::exchange(named_epoch_, *epoch);
  std::string lead;
  if (std::string name;
      !has_the_label_ && !epoch && RE2::FullMatch(as_piece(line), topic, &lead, &name)) {
    topics_[boost::to_lower_copy(lead)] = name;
    topic_line_ = trimmed(line);
  } else if (starts_over && !plain_line_.empty() && !RE2::PartialMatch(plain_line_, stage)) {
    topics_[{}] = topic_line_ = plain_line_;
  }
}

Subjects Headings::subjects() const {
  Subjects subjects;
  if (!title_.line.empty()) subjects.insert(title_.line);
  for (const auto& entry : topics_) subjects.insert(entry.second);
  return subjects;
}

void Headings::follow_title(std::string_view line) {
  const std::size_t indent = line.find_first_not_of(" \t");
  const bool is_a_rule = line.find_first_not_of(" -=*") == std::string_view::npos;
  const bool may_be_a_title = !is_a_rule && !has_the_label_ && line.size() <= max_title_bytes &&
                              line.find_first_of(":=0123456789") == std::string_view::npos;
  const std::string above = std::exchange(plain_line_, may_be_a_title ? trimmed(line) : "");
  if (is_a_rule && !above.empty()) {  // It underlines a title.
    title_ = {above, indent};
    return;
  }
  if (is_a_title(line) && !has_the_label_) {
    title_ = {std::string(trimmed(line)), indent};
    return;
  }
  const bool is_indented = indent > title_.indent;
  const bool is_in_the_block =
      title_.is_indented
          ? is_indented
          : is_indented || is_a_rule || line.find_first_of(":=") != std::string::npos;
  title_.is_indented = is_indented;
  if (title_.is_used || !is_in_the_block) title_ = {};
}

std::optional<Headings::Unended> Headings::ended_by(const std::string& split) const {
  if (is_training(split)) return std::nullopt;
  if (section_.name != split + '/') return unended_so_far();
  if (section_.is_indented || section_.label_count < 2) return std::nullopt;
  return Unended{section_.line, section_.values, section_.row_count == section_.label_count,
                 section_.row_count == 0, !kinds_outside_.empty()};
}

std::optional<Headings::Unended> Headings::unended_so_far() const {
  if (!section_.may_have_training || section_.is_indented || epoch_) return std::nullopt;
  return Unended{
      section_.line,           section_.values,
      section_.row_count > 1,  section_.row_count == 0,
      !kinds_outside_.empty(), section_.starts_with_a_value && section_.line.ends_with(':')};
}

void Headings::on_value(std::string_view line, std::size_t label_at, bool is_first_line) {
  const std::size_t at = line.find_first_not_of(" \t:=|\"'", label_at + label_.size());
  if (at == std::string_view::npos || !number_at(line.substr(at))) return;
  const auto kind = [&] {
    return kind_of(line, Pair{.name = "", .name_at = label_at, .number_at = at}, true);
  };
  if (section_.name.empty() || is_training(section_.name)) {
    has_shown_training_ = true;
    if (section_.name.empty() && !has_a_count_ && kinds_outside_.size() < max_kinds_outside)
      kinds_outside_.insert(kind());
    return;
  }
  if (section_.values.empty()) {
    section_.starts_with_a_value = is_first_line;
  } else if (!has_a_count_ && !section_.may_have_training) {
    const LineKind own = kind();
    section_.may_have_training =
        !names_a_split(own, "") && (!has_shown_training_ || kinds_outside_.contains(own));
  }
  if (section_.values.size() > 1) section_.values.pop_back();
  section_.values.emplace_back(trimmed(line).substr(0, max_quoted_bytes));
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

}  // namespace tuned::program
