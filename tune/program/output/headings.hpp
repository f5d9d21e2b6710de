#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tune/program/output/text/line_kind.hpp"
#include "tune/program/output/text/subjects.hpp"

namespace tuned::program {

constexpr std::size_t max_quoted_bytes = 300;

/// Tracks headings, such as "Epoch 3/10" and "Validation:", which apply to the lines below them.
class Headings {
 public:
  explicit Headings(std::string_view metric) : label_(metric.substr(metric.rfind('/') + 1)) {}

  /// Before `line` is read. With `amends`, it takes the place of the last line with the metric.
  void on_line(std::string_view line, bool amends);
  /// With `is_by_heading`, the line may have been taken only because of its section.
  void on_row(bool is_by_heading) {
    is_epoch_new_ = false;
    if (is_by_heading) ++section_.row_count;
  }

  /// A section whose end is unclear. Its later lines with the label may be training lines: they are
  /// not indented, and neither an epoch heading nor a training heading follows them.
  struct Unended {
    std::string heading;
    Words lines;  ///< The first, and a later one.
    bool is_all_read = false;
    bool is_none_read = false;
    bool has_lines_outside = false;
    /// False where the heading may speak of something else, as "--- Loading test data ---" does.
    bool is_about_the_metric = true;
  };
  /// The unclear section that the current line has ended, if any.
  [[nodiscard]] const std::optional<Unended>& unended() const { return unended_; }
  /// The current section, if it would be Unended were the output to end here.
  [[nodiscard]] std::optional<Unended> unended_so_far() const;
  /// Any heading that has no count, up to the first line with the label in the block below it.
  /// Where there is none, the newest topic's line.
  [[nodiscard]] const std::string& title() const {
    return title_.line.empty() ? topic_line_ : title_.line;
  }
  /// What the title and the topics name.
  [[nodiscard]] Subjects subjects() const;
  [[nodiscard]] const std::string& label() const { return label_; }

  [[nodiscard]] std::optional<double> epoch() const { return epoch_; }
  /// Whether no row has followed the epoch's heading yet.
  [[nodiscard]] bool is_epoch_new() const { return is_epoch_new_; }
  /// Such as "Validation/", or empty.
  [[nodiscard]] const std::string& section() const { return section_.name; }
  /// False for a line that is not indented and has a count, where the section's first had none.
  [[nodiscard]] bool is_in_section() const {
    return section_.is_indented || !has_a_count_ || section_.has_counts;
  }
  /// Whether even lines with a count are of another kind in this section than outside it.
  [[nodiscard]] bool sets_counts_apart() const { return section_.is_indented || section_.is_apart; }
  /// What a pattern sees above the line: the epoch's heading, up to the first line that names the
  /// metric, and the section's. That ends in " ..." after such a line, unless it is indented.
  [[nodiscard]] std::string text() const;

 private:
  /// It lasts while its lines are indented. Where they are not, it lasts to the next section, or to
  /// the end of the epoch that it is a part of.
  struct Section {
    std::string name{};
    std::string line{};
    std::size_t indent = 0;
    bool has_lines = false;
    bool is_indented = false;
    std::optional<bool> is_in_an_epoch{};  ///< The metric has come in it before any epoch.
    std::size_t label_count = 0;           ///< Of its lines with the label, up to this one.
    std::size_t row_count = 0;
    bool has_counts = false;
    bool is_apart = false;
    std::optional<double> only_epoch{};  ///< It has named the epoch before it once more.
    bool starts_with_a_value = false;
    Words values{};                  ///< Its first line with a value, and its last.
    bool may_have_training = false;  ///< A later one looks as the training's do, or may do.
  };
  struct Title {
    std::string line{};
    std::size_t indent = 0;
    bool is_indented = false;
    bool is_used = false;
  };
  using Counts = std::pair<std::optional<double>, std::optional<double>>;  ///< Epoch and step.

  void follow_section(std::string_view line);
  void follow_topic(std::string_view line);
  void follow_title(std::string_view line);
  void on_value(std::string_view line, std::size_t label_at, bool is_first_line);
  [[nodiscard]] std::optional<Unended> ended_by(const std::string& split) const;
  void on_label(std::string_view line, bool is_first_line);

  std::string label_;  ///< The metric's name, as a line has it.
  std::optional<double> epoch_;
  std::string epoch_line_;
  bool is_epoch_new_ = false;
  bool is_epoch_used_ = false;  ///< An earlier line under its heading has the label.
  bool has_the_label_ = false;
  bool has_a_count_ = false;
  Counts counts_;  ///< Of the last line with the label.
  Section section_;
  Title title_;
  /// Such as "iris" under "Dataset". A topic lasts until the next one with the same lead.
  std::map<std::string, std::string> topics_;
  std::string topic_line_;
  double named_epoch_ = HUGE_VAL;     ///< The last that any line has named.
  std::string plain_line_;            ///< The last line, if underlining would make it a title.
  std::set<LineKind> kinds_outside_;  ///< Of the lines with a value, no count and no heading.
  bool has_shown_training_ = false;   ///< A value has come under no heading, or the training's.
  std::optional<Unended> unended_;
};

}  // namespace tuned::program
