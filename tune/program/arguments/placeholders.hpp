// Placeholders: the names in braces in a command or a template.
#pragma once

#include <tuned/tune/params.hpp>

#include "tune/program/arguments/spec.hpp"

namespace tuned::program {

/// A stretch of plain text, or the name in a pair of braces.
struct Piece {
  std::string text;
  bool is_name = false;
};

/// A name is a word that looks like one, or any of `parameters`. `{{name}}` gives the plain text
/// `{name}`; `${...}` and other braces stay as they are.
[[nodiscard]] std::vector<Piece> pieces_of(std::string_view text, const Spellings& parameters);

/// Includes the line ending, which is LF, CRLF or CR.
[[nodiscard]] std::size_t first_line_size(std::string_view text);

/// A real is the shortest plain decimal that reads back the same, and has a point.
[[nodiscard]] std::string plain_text(const tune::Value& value);

/// Such as `-d` or `--rate=1`, but not `--` or `-0.5`.
[[nodiscard]] bool is_option(std::string_view word);
/// Whether the next word may be the value of this one: an option without `=`.
[[nodiscard]] bool may_take_a_value(std::string_view word);
[[nodiscard]] bool has_lists(const Notation& notation);

/// Stands for all parameters, as `--name=value`, unless one of them has this name.
inline constexpr const char* all_parameters = "args";

/// Substitutes one run's values for placeholders.
class Filling {
 public:
  /// `spellings` must outlive it. A parameter overrides an entry of `others` with its name.
  Filling(const Spellings& spellings, const tune::Params& params,
          const std::map<std::string, std::string>& others);

  /// A word with a parameter that does not apply is left out. Where it is nothing else, and its
  /// values are no lists, so is an option such as `-d` before it.
  [[nodiscard]] Words fill(const Words& words) const;
  /// A line with such a parameter is left out.
  [[nodiscard]] std::string fill_lines(std::string_view text) const;
  /// Nothing where one of its parameters does not apply.
  [[nodiscard]] std::optional<std::string> fill_text(std::string_view text) const;
  /// TUNED_PARAM_NAME for each parameter that has a value.
  [[nodiscard]] std::map<std::string, std::string> variables() const;

 private:
  [[nodiscard]] bool means_all(const std::string& name) const;
  [[nodiscard]] Words as_options() const;

  const Spellings& spellings_;
  std::map<std::string, Words> values_;
};

/// The values of the built-in placeholders of a trial's command: those that are no parameters.
[[nodiscard]] std::map<std::string, std::string> own_names(int trial_id, const Run& run,
                                                           const std::string& checkpoint_dir,
                                                           int start_iteration);
/// Those as variables, such as TUNED_TRIAL_ID.
[[nodiscard]] std::map<std::string, std::string> own_variables(
    const std::map<std::string, std::string>& own);

}  // namespace tuned::program
