#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tuned::command {

/// Follows the lines that speak of those below them, such as "Epoch 3/10" and "Validation:".
class Headings {
 public:
  explicit Headings(std::string_view metric) : label_(metric.substr(metric.rfind('/') + 1)) {}

  /// Before `line` is read. With `amends`, it takes the place of the last line with the metric.
  void on_line(std::string_view line, bool amends);
  void on_row() { is_epoch_new_ = false; }

  [[nodiscard]] std::optional<double> epoch() const { return epoch_; }
  /// Whether no row has followed the epoch's heading yet.
  [[nodiscard]] bool is_epoch_new() const { return is_epoch_new_; }
  /// Such as "Validation/", or empty.
  [[nodiscard]] const std::string& section() const { return section_.name; }
  /// Whether the line shows by its indentation that it belongs to the section.
  [[nodiscard]] bool is_indented() const { return section_.is_indented; }
  /// What a pattern sees above the line: the epoch's heading, up to the first line that names the
  /// metric, and the section's.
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
  };

  void follow_section(std::string_view line);

  std::string label_;  ///< The metric's name, as a line has it.
  std::optional<double> epoch_;
  std::string epoch_line_;
  bool is_epoch_new_ = false;
  bool is_epoch_used_ = false;  ///< An earlier line under its heading has the label.
  bool has_the_label_ = false;
  Section section_;
};

}  // namespace tuned::command
