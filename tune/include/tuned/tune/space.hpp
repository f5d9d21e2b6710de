#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <tuned/tune/params.hpp>
#include <utility>
#include <vector>

namespace tuned::tune {

class Domain;
// These throw nothing: run() refuses a domain that makes no sense, and names its parameter.
Domain uniform(double low, double high);
Domain loguniform(double low, double high);
Domain uniform_int(std::int64_t low, std::int64_t high);     ///< Both ends included.
Domain loguniform_int(std::int64_t low, std::int64_t high);  ///< Both ends included.
Domain choice(std::vector<Value> values);
Domain grid(std::vector<Value> values);  ///< Every value is tried, `num_samples` times.
Domain fixed(Value value);               ///< A choice of one.

/// The values that one parameter may take. Its members are for those who write searchers: one that
/// works through from_unit() and to_unit() suits every distribution.
class Domain {
 public:
  enum class Kind { real, integer, choice, grid };  ///< Later releases may add to these.

  [[nodiscard]] Kind kind() const { return kind_; }
  // Of a real or an integer domain.
  [[nodiscard]] const Value& low() const { return low_; }
  [[nodiscard]] const Value& high() const { return high_; }
  [[nodiscard]] bool is_log() const { return is_log_; }
  /// Of a choice or a grid.
  [[nodiscard]] const std::vector<Value>& values() const { return values_; }

  /// How many values there are; unset where they cannot be counted.
  [[nodiscard]] std::optional<std::uint64_t> size() const;
  /// The value with that index, which is below size().
  [[nodiscard]] Value at(std::uint64_t index) const;
  [[nodiscard]] bool contains(const Value& value) const;
  /// The quantile: a `unit` drawn evenly from [0, 1] gives the domain's distribution.
  [[nodiscard]] Value from_unit(double unit) const;
  /// The middle of the units that give `value`. Throws `invalid_argument` unless contains(value).
  [[nodiscard]] double to_unit(const Value& value) const;

 private:
  friend Domain uniform(double, double);
  friend Domain loguniform(double, double);
  friend Domain uniform_int(std::int64_t, std::int64_t);
  friend Domain loguniform_int(std::int64_t, std::int64_t);
  friend Domain choice(std::vector<Value>);
  friend Domain grid(std::vector<Value>);

  Kind kind_ = Kind::choice;
  bool is_log_ = false;
  Value low_, high_;
  std::vector<Value> values_;
};

/// Named domains. Iterates over (name, domain) in the order in which they were added.
class Space {
 public:
  using Entry = std::pair<std::string, Domain>;

  Space(std::initializer_list<std::pair<std::string, Domain>> domains = {}) : entries_(domains) {}
  Space& add(std::string name, Domain domain);

  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }

  /// The point at `units`, one for each domain. Throws `invalid_argument` for another number.
  [[nodiscard]] Params from_unit(std::span<const double> units) const;
  /// The reverse. Throws where `params` is not a point of this space.
  [[nodiscard]] std::vector<double> to_unit(const Params& params) const;
  /// Whether `params` is a point of this space: it has the parameters that apply, and no others.
  [[nodiscard]] bool contains(const Params& params) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace tuned::tune
