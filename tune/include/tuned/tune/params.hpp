#pragma once

#include <cstddef>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <tuned/tune/value.hpp>
#include <typeinfo>
#include <utility>
#include <vector>

namespace tuned::tune {

using Metrics = std::map<std::string, double>;

/// One point of a space: a value for each name. Iterates over (name, value) in the order of names.
class Params {
 public:
  using Entry = std::pair<std::string, Value>;

  Params() = default;
  Params(std::initializer_list<Entry> entries);

  /// Throws where `name` is missing or its value does not fit `T`; an integer fits a double.
  template <class T>
  [[nodiscard]] T get(std::string_view name) const {
    const Value& value = at(name);
    if (auto fitted = value.as<T>()) return *std::move(fitted);
    throw misfit(name, value, typeid(T));
  }
  /// Throws `not_found`, with the names that there are.
  [[nodiscard]] const Value& at(std::string_view name) const;
  [[nodiscard]] bool contains(std::string_view name) const;
  /// Adds or replaces.
  Params& set(std::string name, Value value);

  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  /// Such as "depth=3 rate=0.01".
  [[nodiscard]] std::string text() const;

  friend bool operator==(const Params&, const Params&) = default;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(entries_);
  }

 private:
  static Error misfit(std::string_view name, const Value& value, const std::type_info& wanted);

  std::vector<Entry> entries_;
};

}  // namespace tuned::tune
