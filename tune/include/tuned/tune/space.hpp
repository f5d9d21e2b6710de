#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuned/tune/params.hpp>
#include <utility>
#include <vector>

namespace tuned::tune {

class Domain;
struct Condition;

namespace detail {
class Expression;
}

// These throw nothing: run() refuses a domain that makes no sense, and names its parameter.
Domain uniform(double low, double high);
Domain loguniform(double low, double high);
Domain uniform_int(std::int64_t low, std::int64_t high);     ///< Both ends included.
Domain loguniform_int(std::int64_t low, std::int64_t high);  ///< Both ends included.
Domain choice(std::vector<Value> values);
Domain grid(std::vector<Value> values);  ///< Every value is tried, `num_samples` times.
Domain fixed(Value value);               ///< A choice of one.
/// Cut off at `low` and `high`, and at five deviations from the mean.
Domain normal(double mean, double deviation, double low = -std::numeric_limits<double>::infinity(),
              double high = std::numeric_limits<double>::infinity());
/// Likewise, where `mean` and `deviation` are those of the value's natural logarithm.
Domain lognormal(double mean, double deviation, double low = 0,
                 double high = std::numeric_limits<double>::infinity());

/// The values that one parameter may take.
class Domain {
 public:
  enum class Kind { real, integer, choice, grid };  ///< Later releases may add to these.

  struct Bell {
    double mean = 0;
    double deviation = 0;
  };

  /// Only `low`, `low + step` and so on; of a normal distribution, only the multiples of `step`.
  [[nodiscard]] Domain with_step(Value step) const;
  /// The parameter applies only where the parameter `name` does, and has that value. After several
  /// calls, all must hold.
  [[nodiscard]] Domain when(std::string name, Value value) const;
  /// Likewise for any value of a domain, such as `choice({1, 2})` or `uniform(0, 0.5)`.
  [[nodiscard]] Domain when(std::string name, Domain values) const;
  /// Likewise where an expression holds, such as "solver == 'sgd' or not nesterov".
  [[nodiscard]] Domain when(std::string expression) const;
  /// Its value where it does not apply. Without one, it is then missing from the parameters.
  [[nodiscard]] Domain otherwise(Value value) const;
  /// For a new parameter: the value that earlier trials had, which may lie outside the domain.
  [[nodiscard]] Domain earlier(Value value) const;
  /// A first point or a clone may have any value, though a searcher chooses only among these.
  [[nodiscard]] Domain open() const;

  // The rest is for those who write searchers: one that works through from_unit() and to_unit()
  // suits every distribution.

  [[nodiscard]] Kind kind() const { return kind_; }
  // Of a real or an integer domain.
  [[nodiscard]] const Value& low() const { return low_; }
  [[nodiscard]] const Value& high() const { return high_; }
  [[nodiscard]] bool is_log() const { return is_log_; }
  [[nodiscard]] const std::optional<Value>& step() const { return step_; }
  [[nodiscard]] const std::optional<Bell>& bell() const { return bell_; }
  /// Of a choice or a grid.
  [[nodiscard]] const std::vector<Value>& values() const { return values_; }
  [[nodiscard]] const std::vector<Condition>& conditions() const { return conditions_; }
  [[nodiscard]] const std::optional<Value>& fallback() const { return fallback_; }
  [[nodiscard]] const std::optional<Value>& earlier_value() const { return earlier_; }
  [[nodiscard]] bool is_open() const { return is_open_; }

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
  friend Domain normal(double, double, double, double);
  friend Domain lognormal(double, double, double, double);

  [[nodiscard]] std::uint64_t last_index() const;
  [[nodiscard]] std::uint64_t index_of(const Value& value) const;

  Kind kind_ = Kind::choice;
  bool is_log_ = false;
  Value low_, high_;
  std::vector<Value> values_;
  std::optional<Value> step_;
  double decimal_scale_ = 0;  ///< A power of ten that makes each step's value whole, or 0.
  std::optional<Bell> bell_;
  std::vector<Condition> conditions_;
  std::optional<Value> fallback_;
  std::optional<Value> earlier_;
  bool is_open_ = false;
};

/// That the parameter `name` applies, and has one of `values`.
struct Condition {
  std::string name;
  Domain values;
  /// If set, it decides in place of `values`. It has a Condition for each name that it reads.
  std::shared_ptr<const detail::Expression> expression{};
};

/// Named domains. Iterates over (name, domain) in the order in which they were added.
class Space {
 public:
  using Entry = std::pair<std::string, Domain>;

  Space(std::initializer_list<std::pair<std::string, Domain>> domains = {}) : entries_(domains) {}
  Space& add(std::string name, Domain domain);
  /// No trial gets a point for which `is_forbidden` is true. It is called often, from any thread.
  Space& forbid(std::function<bool(const Params&)> is_forbidden);
  /// Likewise where an expression holds, such as "block_x * block_y > 1024".
  Space& forbid(std::string expression);
  /// The first trials get these points, in order. The searcher chooses what one leaves out.
  Space& try_first(Params params);

  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }

  [[nodiscard]] const std::vector<Params>& first_points() const { return first_points_; }
  [[nodiscard]] bool forbids_any() const { return !bans_.empty() || !expressions_.empty(); }
  [[nodiscard]] bool forbids(const Params& params) const;
  [[nodiscard]] bool has_forbidding_predicates() const { return !bans_.empty(); }
  [[nodiscard]] const auto& forbidding_expressions() const { return expressions_; }

  /// The point at `units`, one for each domain. Throws `invalid_argument` for another number.
  [[nodiscard]] Params from_unit(std::span<const double> units) const;
  /// The reverse, with 0.5 for a parameter that does not apply or lies outside an open domain.
  /// Throws for a value that is missing or outside another domain.
  [[nodiscard]] std::vector<double> to_unit(const Params& params) const;
  /// Whether `params` is a point of this space: it has the parameters that apply and no others,
  /// and is not forbidden.
  [[nodiscard]] bool contains(const Params& params) const;

 private:
  std::vector<Entry> entries_;
  std::vector<std::function<bool(const Params&)>> bans_;
  std::vector<Params> first_points_;
  std::vector<std::shared_ptr<const detail::Expression>> expressions_;
};

}  // namespace tuned::tune
