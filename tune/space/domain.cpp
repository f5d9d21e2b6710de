#include <algorithm>
#include <cmath>
#include <limits>
#include <tuned/tune/space.hpp>

namespace tuned::tune {
namespace {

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

std::optional<std::uint64_t> Domain::size() const {
  if (kind_ == Kind::real) return low_ == high_ ? std::optional<std::uint64_t>(1) : std::nullopt;
  if (kind_ != Kind::integer) return values_.size();
  const std::uint64_t steps = distance(low_, high_);
  if (steps == std::numeric_limits<std::uint64_t>::max()) return std::nullopt;
  return steps + 1;
}

Value Domain::at(std::uint64_t index) const {
  if (index >= size().value_or(kind_ == Kind::real ? 0 : index + 1)) {
    throw Error(ErrorCode::invalid_argument,
                "the domain has no value with the index " + std::to_string(index) + ".");
  }
  if (kind_ == Kind::real) return low_;
  if (kind_ != Kind::integer) return values_[index];
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(whole(low_)) + index);
}

bool Domain::contains(const Value& value) const {
  if (kind_ == Kind::real) {
    const auto number = value.as<double>();
    return number && *number >= real(low_) && *number <= real(high_);
  }
  if (kind_ == Kind::integer) {
    const auto number = value.as<std::int64_t>();
    return number && *number >= whole(low_) && *number <= whole(high_);
  }
  return std::ranges::find(values_, value) != values_.end();
}

Value Domain::from_unit(double unit) const {
  unit = unit > 0 ? std::min(unit, 1.0) : 0;
  const double low = real(low_);
  const double high = real(high_);
  if (kind_ == Kind::real) {
    const double value = is_log_ ? std::exp(std::lerp(std::log(low), std::log(high), unit))
                                 : std::lerp(low, high, unit);
    return std::max(low, std::min(value, high));
  }
  if (kind_ != Kind::integer) {
    return at(index_at(unit * static_cast<double>(values_.size()), values_.size() - 1));
  }
  // The integer n stands for the reals from n up to n + 1.
  const std::uint64_t last = distance(low_, high_);
  const double count = static_cast<double>(last) + 1;
  const double place = is_log_ ? low * std::expm1(unit * std::log1p(count / low)) : unit * count;
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(whole(low_)) + index_at(place, last));
}

double Domain::to_unit(const Value& value) const {
  if (!contains(value)) {
    throw Error(ErrorCode::invalid_argument, value.text() + " is outside its domain.");
  }
  const double low = real(low_);
  if (kind_ == Kind::real) {
    return is_log_ ? share(std::log(real(value)), std::log(low), std::log(real(high_)))
                   : share(real(value), low, real(high_));
  }
  if (kind_ != Kind::integer) {
    const auto index = std::ranges::find(values_, value) - values_.begin();
    return (static_cast<double>(index) + 0.5) / static_cast<double>(values_.size());
  }
  const auto index = static_cast<double>(distance(low_, value));
  const double count = static_cast<double>(distance(low_, high_)) + 1;
  if (!is_log_) return (index + 0.5) / count;
  return (std::log1p(index / low) + std::log1p((index + 1) / low)) / 2 / std::log1p(count / low);
}

}  // namespace tuned::tune
