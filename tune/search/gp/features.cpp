#include "tune/search/gp/features.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>

#include "tune/search/gp/acquisition_optimizer.hpp"

namespace tuned::tune::detail {
namespace {

/// The axis's values; none unless they are three or more numbers in order.
std::vector<double> ordered_numbers(const Axis& axis) {
  std::vector<double> numbers;
  for (std::uint64_t at = 0; at < static_cast<std::uint64_t>(axis.count); ++at) {
    const auto number = axis.domain->at(at).as<double>();
    if (!number) return {};
    numbers.push_back(*number);
  }
  const bool is_ordered =
      std::ranges::is_sorted(numbers) || std::ranges::is_sorted(numbers, std::greater{});
  if (numbers.size() < 3 || !is_ordered || numbers.front() == numbers.back()) return {};
  return numbers;
}

bool are_sizes(const std::vector<double>& numbers) {
  return !numbers.empty() && std::ranges::all_of(numbers, [](double number) {
    return number >= 1 && std::fmod(number, 1) == 0;
  });
}

bool is_power_of_two(double number) {
  int exponent = 0;
  return std::frexp(number, &exponent) == 0.5;
}

/// For each of the axis's coordinates, the term of its value's index.
std::map<double, double> terms_by(const Axis& axis,
                                  const std::function<double(std::size_t)>& term) {
  std::map<double, double> terms;
  for (std::size_t at = 0; at < static_cast<std::size_t>(axis.count); ++at) {
    terms.emplace(axis.coordinate_of(axis.domain->at(at)), term(at));
  }
  return terms;
}

}  // namespace

bool is_discrete(const Encoding& encoding) {
  constexpr double max_values = 64;
  constexpr double max_typical_values = 16;  // As a geometric mean.
  double surplus = 0;
  for (std::size_t index = 0; index < encoding.size(); ++index) {
    const double count = encoding[index].count;
    if (count == 0 || count > max_values) return false;
    surplus += std::log(count / max_typical_values);
  }
  return surplus <= 0;
}

Features::Features(const Encoding& encoding) {
  for (std::size_t index = 0; index < encoding.size(); ++index) {
    add_parameter(encoding[index], index);
  }
  for (std::size_t index = 0; index < encoding.size() && size() < max_gp_axes; ++index) {
    add_powers_of_two(encoding[index], index);
    add_counts(encoding, index);
  }
}

void Features::add_parameter(const Axis& axis, std::size_t index) {
  const std::vector<double> numbers = ordered_numbers(axis);
  const bool lists_sizes = are_sizes(numbers) && !axis.domain->values().empty();
  // Numbers that count up from 0 may be modes or levels, so they are offered as both.
  if (axis.is_categorical && !lists_sizes) {
    const auto identity = [](std::size_t at) { return static_cast<double>(at); };
    features_.push_back({{index}, terms_by(axis, identity), -1, true});
    if (numbers.empty()) return;
  }
  const auto place = [&](std::size_t at) {
    if (!lists_sizes) return axis.domain->to_unit(axis.domain->at(at));
    // Sizes act by their ratios, and limits on their products are then flat.
    const double share =
        std::log(numbers[at] / numbers.front()) / std::log(numbers.back() / numbers.front());
    return (0.5 + share * (axis.count - 1)) / axis.count;
  };
  features_.push_back({{index}, terms_by(axis, place), 0.5});
}

// Hardware favours them among sizes such as 16, 32, 48, 64, which no smooth curve can follow.
void Features::add_powers_of_two(const Axis& axis, std::size_t index) {
  const std::vector<double> numbers = ordered_numbers(axis);
  if (!are_sizes(numbers) || std::abs(numbers.back() - numbers.front()) < axis.count) return;
  const auto powers = std::ranges::count_if(numbers, is_power_of_two);
  if (powers < 3 || powers + 2 > std::ssize(numbers)) return;
  const auto term = [&](std::size_t at) { return is_power_of_two(numbers[at]) ? 0.5 : 0; };
  features_.push_back({{index}, terms_by(axis, term)});
}

// Where parameters share their choices, as layers or passes do, a value that is good in one place
// is often good in others. So each value's share of those parameters is a feature.
void Features::add_counts(const Encoding& encoding, std::size_t first) {
  const Axis& axis = encoding[first];
  if (!axis.is_categorical || axis.count < 3 || !ordered_numbers(axis).empty()) return;
  std::vector<std::size_t> alike;
  for (std::size_t index = 0; index < encoding.size(); ++index) {
    if (encoding[index].domain->values() == axis.domain->values()) alike.push_back(index);
  }
  // With more values than places, a count would say no more than the parameters do.
  const auto places = static_cast<double>(alike.size());
  if (alike.front() != first || places < 3 || axis.count > 2 * places) return;
  for (std::size_t value = 0; value < axis.domain->values().size(); ++value) {
    const auto term = [&](std::size_t at) { return at == value ? 1 / places : 0; };
    features_.push_back({alike, terms_by(axis, term)});
  }
}

std::vector<bool> Features::is_categorical() const {
  std::vector<bool> flags;
  flags.reserve(size());
  for (const Feature& feature : features_) flags.push_back(feature.is_categorical);
  return flags;
}

GaussianProcess::Input Features::of(const Point& point) const {
  constexpr double rounding = 1e-12;
  GaussianProcess::Input input;
  input.reserve(size());
  for (const Feature& feature : features_) {
    double& sum = input.emplace_back();
    for (const std::size_t axis : feature.axes) {
      const auto term = feature.terms.lower_bound(point[axis] - rounding);
      const bool is_idle = std::isnan(point[axis]) || term == feature.terms.end();
      sum += is_idle ? feature.idle_term : term->second;
    }
  }
  return input;
}

}  // namespace tuned::tune::detail
