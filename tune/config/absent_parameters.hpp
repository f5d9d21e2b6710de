#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tune/config/parameter_presence.hpp"
#include "tune/program/arguments/spec.hpp"

namespace tuned::config {

/// Where a parameter does not apply, a Filling drops its word, option or line. This finds the
/// places where that might drop too much, or leave a part of the parameter behind.
class AbsentParameters {
 public:
  /// Both must outlive it.
  AbsentParameters(const tune::Space& space, const program::Spellings& spellings)
      : presence_(space), spellings_(spellings) {}

  // Each returns the ambiguity and how to fix it, or nothing.

  [[nodiscard]] std::string fault_in_words(const Words& words) const;
  [[nodiscard]] std::string fault_in_line(std::string_view line) const;

 private:
  /// A word or a line.
  struct Text {
    std::string shape;  ///< With one mark in place of each name in braces.
    std::vector<std::string> names;
    std::string absent;  ///< Its first parameter that may have no value, if any.
  };

  [[nodiscard]] Text parse(std::string_view text) const;
  /// Reports a text in which one parameter may have a value while another has none.
  [[nodiscard]] std::string fault_in_names(const Text& text, std::string_view kind) const;
  [[nodiscard]] std::string fault_in_word(const Text& word) const;
  [[nodiscard]] std::string fault_after_option(const std::vector<Text>& words, std::size_t at,
                                               const std::string& option) const;
  [[nodiscard]] std::string fault_in_position(const std::vector<Text>& words, std::size_t at) const;
  /// The names in the words that follow `at` directly, up to plain text or an option.
  [[nodiscard]] std::vector<std::string> followers(const std::vector<Text>& words, std::size_t at,
                                                   bool counts_assignments) const;
  [[nodiscard]] bool gives_only_options(const std::string& name) const;

  ParameterPresence presence_;
  const program::Spellings& spellings_;
};

}  // namespace tuned::config
