#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <tuned/tune/space.hpp>
#include <vector>

namespace tuned::tune::detail {

/// A coordinate for each axis: a unit on an ordered one, an index on a categorical one, and NaN
/// where the parameter does not apply.
using Point = std::vector<double>;

constexpr double idle = std::numeric_limits<double>::quiet_NaN();

struct Axis {
  struct Need {
    std::size_t axis = 0;
    const Condition* condition = nullptr;
  };

  const std::string* name = nullptr;
  const Domain* domain = nullptr;
  bool is_categorical = false;
  double count = 0;  ///< The number of values; 0 where they cannot be counted.
  std::vector<Need> needs{};

  [[nodiscard]] double from_unit(double unit) const;
  [[nodiscard]] double coordinate_of(const Value& value) const;
  [[nodiscard]] Value value_at(double coordinate) const;
  /// The nearest coordinate that stands for a value.
  [[nodiscard]] double snapped(double coordinate) const;
  /// The coordinate of the next value up (1) or down (-1), if there is one. Needs a `count`.
  [[nodiscard]] double neighbour(double coordinate, int direction) const;
};

/// Between a space's points and the numbers that models work on. Parameters with one value have no
/// axis, and each axis comes after those that it depends on.
class Encoding {
 public:
  /// `space` must outlive it.
  explicit Encoding(const Space& space);

  [[nodiscard]] std::size_t size() const { return axes_.size(); }
  [[nodiscard]] const Axis& operator[](std::size_t index) const { return axes_[index]; }

  /// A parameter that `params` lacks, or has outside its domain, gets the coordinate `idle`.
  [[nodiscard]] Point coordinates(const Params& params) const;
  /// Like coordinates(), but a parameter that does not apply is `idle` too.
  [[nodiscard]] Point encode(const Params& params) const;
  [[nodiscard]] Params decode(const Point& point) const;
  /// Whether the parameter of axis `index` applies, given the coordinates before it.
  [[nodiscard]] bool applies(const Point& point, std::size_t index) const;
  /// The squared distance on one axis. A category that differs counts as half a range.
  [[nodiscard]] double gap(std::size_t index, double one, double other) const {
    if (std::isnan(one) || std::isnan(other)) return 0;
    if (axes_[index].is_categorical) return one == other ? 0 : 0.25;
    return (one - other) * (one - other);
  }

 private:
  std::vector<Axis> axes_;
  std::vector<std::size_t> by_name_;
  Params constants_;
};

}  // namespace tuned::tune::detail
