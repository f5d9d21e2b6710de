#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <numeric>
#include <tuned/tune/space.hpp>

#include "tune/space/bell.hpp"
#include "tune/space/expression.hpp"

namespace tuned::tune {
namespace {

constexpr double widest_deviations = 5;
/// How far, in steps, rounding may have taken a value from its place.
constexpr double step_tolerance = 1e-9;

double real(const Value& value) { return value.as<double>().value_or(0); }
std::int64_t whole(const Value& value) { return value.as<std::int64_t>().value_or(0); }

/// In unsigned arithmetic, since the span of two signed integers may not fit one.
std::uint64_t distance(const Value& low, const Value& high) {
  return static_cast<std::uint64_t>(whole(high)) - static_cast<std::uint64_t>(whole(low));
}

/// The whole number below `place`, kept within [0, last].
std::uint64_t index_at(double place, std::uint64_t last) {
  if (place <= 0) return 0;
  return place >= static_cast<double>(last) ? last : static_cast<std::uint64_t>(place);
}

double share(double value, double low, double high) {
  return high > low ? (value / 2 - low / 2) / (high / 2 - low / 2)
                    : 0.5;  // Halves cannot overflow.
}

/// The least power of ten that makes both whole, or 0.
double decimal_scale(double first, double step) {
  double scale = 1;
  const auto is_whole = [&scale](double value) {
    return std::round(value * scale) / scale == value;
  };
  for (int digits = 0; digits <= std::numeric_limits<double>::digits10; ++digits) {
    if (is_whole(first) && is_whole(step)) return scale;
    scale *= 10;
  }
  return 0;
}

/// A normal distribution between the domain's bounds.
class CutBell {
 public:
  explicit CutBell(const Domain& domain)
      : bell_(*domain.bell()),
        is_log_(domain.is_log()),
        low_(real(domain.low())),
        high_(real(domain.high())) {}

  [[nodiscard]] double unit_of(double value) const {
    return share(below(std::clamp(value, low_, high_)), below(low_), below(high_));
  }

  [[nodiscard]] double value_at(double unit) const {
    const double z = detail::normal_quantile(std::lerp(below(low_), below(high_), unit));
    const double value = bell_.mean + bell_.deviation * z;
    return is_log_ ? std::exp(value) : value;
  }

 private:
  [[nodiscard]] double below(double value) const {
    return detail::normal_share_below(((is_log_ ? std::log(value) : value) - bell_.mean) /
                                      bell_.deviation);
  }

  Domain::Bell bell_;
  bool is_log_;
  double low_, high_;
};

double step_of(const Domain& domain) { return domain.step() ? real(*domain.step()) : 1; }

std::uint64_t whole_step_of(const Domain& domain) {
  return static_cast<std::uint64_t>(std::max<std::int64_t>(1, whole(domain.step().value_or(1))));
}

/// The lowest value of a real domain with a step.
double first_step(const Domain& domain) {
  const double low = real(domain.low());
  const double step = step_of(domain);
  if (!domain.bell()) return low;
  const double steps = std::ceil(low / step - step_tolerance);
  return (domain.is_log() ? std::max(steps, 1.0) : steps) * step;
}

/// In steps. Far from zero, the bounds themselves are that inexact.
double tolerance_of(const Domain& domain) {
  const double size = std::max(std::abs(real(domain.low())), std::abs(real(domain.high())));
  return std::min(
      step_tolerance + 4 * std::numeric_limits<double>::epsilon() * size / step_of(domain), 0.25);
}

bool is_continuous(const Domain& domain) {
  return domain.kind() == Domain::Kind::real && !domain.step();
}

bool is_listed(const Domain& domain) {
  return domain.kind() == Domain::Kind::choice || domain.kind() == Domain::Kind::grid;
}

}  // namespace

Domain uniform(double low, double high) {
  Domain domain;
  domain.kind_ = Domain::Kind::real;
  domain.low_ = low;
  domain.high_ = high;
  return domain;
}

Domain loguniform(double low, double high) {
  Domain domain = uniform(low, high);
  domain.is_log_ = true;
  return domain;
}

Domain uniform_int(std::int64_t low, std::int64_t high) {
  Domain domain;
  domain.kind_ = Domain::Kind::integer;
  domain.low_ = low;
  domain.high_ = high;
  return domain;
}

Domain loguniform_int(std::int64_t low, std::int64_t high) {
  Domain domain = uniform_int(low, high);
  domain.is_log_ = true;
  return domain;
}

Domain choice(std::vector<Value> values) {
  Domain domain;
  domain.values_ = std::move(values);
  return domain;
}

Domain grid(std::vector<Value> values) {
  Domain domain = choice(std::move(values));
  domain.kind_ = Domain::Kind::grid;
  return domain;
}

Domain fixed(Value value) { return choice({std::move(value)}); }

Domain normal(double mean, double deviation, double low, double high) {
  Domain domain = uniform(std::max(low, mean - widest_deviations * deviation),
                          std::min(high, mean + widest_deviations * deviation));
  domain.bell_ = {mean, deviation};
  return domain;
}

Domain lognormal(double mean, double deviation, double low, double high) {
  Domain domain = loguniform(std::max(low, std::exp(mean - widest_deviations * deviation)),
                             std::min(high, std::exp(mean + widest_deviations * deviation)));
  domain.bell_ = {mean, deviation};
  return domain;
}

Domain Domain::with_step(Value step) const {
  Domain domain = *this;
  domain.decimal_scale_ = decimal_scale(bell_ ? 0 : real(low_), real(step));
  domain.step_ = std::move(step);
  return domain;
}

Domain Domain::when(std::string name, Value value) const {
  return when(std::move(name), fixed(std::move(value)));
}

Domain Domain::when(std::string name, Domain values) const {
  Domain domain = *this;
  domain.conditions_.push_back({std::move(name), std::move(values)});
  return domain;
}

Domain Domain::when(std::string expression) const {
  Domain domain = *this;
  const auto parsed = std::make_shared<const detail::Expression>(std::move(expression));
  for (const std::string& name : parsed->names()) domain.conditions_.push_back({name, {}, parsed});
  if (parsed->names().empty()) domain.conditions_.push_back({{}, {}, parsed});  // To be refused.
  return domain;
}

Domain Domain::otherwise(Value value) const {
  Domain domain = *this;
  domain.fallback_ = std::move(value);
  return domain;
}

Domain Domain::earlier(Value value) const {
  Domain domain = *this;
  domain.earlier_ = std::move(value);
  return domain;
}

Domain Domain::open() const {
  Domain domain = *this;
  domain.is_open_ = true;
  return domain;
}

std::uint64_t Domain::last_index() const {
  if (is_listed(*this)) return values_.size() - 1;
  if (kind_ == Kind::integer) return distance(low_, high_) / whole_step_of(*this);
  const double steps = (real(high_) - first_step(*this)) / step_of(*this);
  return index_at(steps + tolerance_of(*this), std::numeric_limits<std::uint64_t>::max());
}

std::uint64_t Domain::index_of(const Value& value) const {
  if (is_listed(*this)) {
    return static_cast<std::uint64_t>(std::ranges::find(values_, value) - values_.begin());
  }
  if (kind_ == Kind::integer) return distance(low_, value) / whole_step_of(*this);
  return index_at((real(value) - first_step(*this)) / step_of(*this) + 0.5, last_index());
}

std::optional<std::uint64_t> Domain::size() const {
  if (is_continuous(*this)) return low_ == high_ ? std::optional<std::uint64_t>(1) : std::nullopt;
  if (is_listed(*this)) return values_.size();
  const std::uint64_t last = last_index();
  if (last == std::numeric_limits<std::uint64_t>::max()) return std::nullopt;
  return last + 1;
}

Value Domain::at(std::uint64_t index) const {
  if (const auto count = size(); count ? index >= *count : is_continuous(*this)) {
    throw Error(ErrorCode::invalid_argument,
                "the domain has no value with the index " + std::to_string(index) + ".");
  }
  if (is_continuous(*this)) return low_;
  if (is_listed(*this)) return values_[index];
  if (kind_ == Kind::integer) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(whole(low_)) +
                                     index * whole_step_of(*this));
  }
  const double value = first_step(*this) + static_cast<double>(index) * step_of(*this);
  const double scaled = std::round(value * decimal_scale_);  // So three steps of 0.1 are 0.3.
  const bool rounds = decimal_scale_ > 0 && std::abs(scaled) < 0x1p53;
  return (rounds ? scaled / decimal_scale_ : value) + 0.0;  // Never minus zero.
}

bool Domain::contains(const Value& value) const {
  if (is_listed(*this)) return index_of(value) < values_.size();
  if (kind_ == Kind::integer) {
    const auto number = value.as<std::int64_t>();
    return number && *number >= whole(low_) && *number <= whole(high_) &&
           distance(low_, value) % whole_step_of(*this) == 0;
  }
  const auto number = value.as<double>();
  if (!number || std::isnan(*number)) return false;
  if (!step_) return *number >= real(low_) && *number <= real(high_);
  return std::abs(real(at(index_of(value))) - *number) <= tolerance_of(*this) * step_of(*this);
}

Value Domain::from_unit(double unit) const {
  unit = unit > 0 ? std::min(unit, 1.0) : 0;
  const double low = real(low_);
  const double high = real(high_);
  if (bell_) {
    const double value = std::max(low, std::min(CutBell(*this).value_at(unit), high));
    return step_ ? at(index_of(value)) : value;
  }
  if (is_continuous(*this)) {
    const double value = is_log_ ? std::exp(std::lerp(std::log(low), std::log(high), unit))
                                 : std::lerp(low, high, unit);
    return std::max(low, std::min(value, high));
  }
  // Each value stands for the reals from it up to the next.
  const std::uint64_t last = last_index();
  const double count = static_cast<double>(last) + 1;
  const double first = low / step_of(*this);
  const double place =
      is_log_ ? first * std::expm1(unit * std::log1p(count / first)) : unit * count;
  return at(index_at(place, last));
}

double Domain::to_unit(const Value& value) const {
  if (!contains(value)) {
    throw Error(ErrorCode::invalid_argument, value.text() + " is outside its domain.");
  }
  const double low = real(low_);
  if (bell_) {
    const CutBell bell(*this);
    const double half = step_ ? step_of(*this) / 2 : 0;
    return std::midpoint(bell.unit_of(real(value) - half), bell.unit_of(real(value) + half));
  }
  if (is_continuous(*this)) {
    return is_log_ ? share(std::log(real(value)), std::log(low), std::log(real(high_)))
                   : share(real(value), low, real(high_));
  }
  const auto index = static_cast<double>(index_of(value));
  const double count = static_cast<double>(last_index()) + 1;
  if (!is_log_) return (index + 0.5) / count;
  const double first = low / step_of(*this);
  return (std::log1p(index / first) + std::log1p((index + 1) / first)) / 2 /
         std::log1p(count / first);
}

}  // namespace tuned::tune
