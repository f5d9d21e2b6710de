#pragma once

#include <map>
#include <unordered_map>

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

}  // namespace tuned::config
