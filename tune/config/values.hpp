// The values of parameters, as a search file spells them.
#pragma once

#include <map>
#include <tuned/tune/space.hpp>
#include <unordered_map>

#include "runtime/config/field.hpp"
#include "tune/program/arguments/spec.hpp"
#include "tune/space/combinations.hpp"

namespace tuned::config {

/// The values that a search file lists for one parameter. There may be a million, so they are
/// indexed. A pointer is null where there is no such value, and valid until the next add().
class Listed {
 public:
  const tune::Value& add(program::Spelling spelling) {
    by_value_.try_emplace(key_of(spelling.value), spellings_.size());
    by_words_.try_emplace(spelling.words, spellings_.size());
    return spellings_.emplace_back(std::move(spelling)).value;
  }

  [[nodiscard]] const program::Spelling* with_value(const tune::Value& value) const {
    const auto found = by_value_.find(key_of(value));
    return found != by_value_.end() ? &spellings_[found->second] : nullptr;
  }

  [[nodiscard]] const program::Spelling* with_words(const Words& words) const {
    const auto found = by_words_.find(words);
    return found != by_words_.end() ? &spellings_[found->second] : nullptr;
  }

  [[nodiscard]] const std::vector<program::Spelling>& spellings() const { return spellings_; }

 private:
  /// Zero equals minus zero, though their texts differ.
  static std::string key_of(const tune::Value& value) {
    return tune::detail::key_of(value == 0.0 ? tune::Value(0.0) : value);
  }

  std::vector<program::Spelling> spellings_;
  std::unordered_map<std::string, std::size_t> by_value_;
  std::map<Words, std::size_t> by_words_;
};

/// A word of a command. In a list without quotes, YAML takes `{name}` for a map.
[[nodiscard]] std::string word_of(const Field& field);

/// Adds a listed value to `known`, and gives it. It is a number or a boolean where that loses
/// nothing: `007`, `1.10` and `yes` are texts. A list is the text of its words.
tune::Value add_spelling(const Field& field, Listed& known);

/// The value of that domain which `field` names. `known` are its listed values.
[[nodiscard]] tune::Value value_in(const Field& field, const tune::Domain& domain,
                                   const Listed& known);

/// Likewise for a value, a list of them, or a range such as `{above: 3}`.
[[nodiscard]] tune::Domain values_in(const Field& field, const tune::Domain& domain,
                                     const Listed& known);

/// One parameter, without its `when`. Its listed values are added to `known`.
[[nodiscard]] tune::Domain read_domain(const Field& field, Listed& known);

}  // namespace tuned::config
