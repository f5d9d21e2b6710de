#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "tune/search/gp/gaussian_process.hpp"
#include "tune/search/model/encoding.hpp"

namespace tuned::tune::detail {

/// Whether all parameters have few values. A finer grid is better searched as if it had no steps.
[[nodiscard]] bool is_discrete(const Encoding& encoding);

/// The inputs of a Gaussian process over a discrete space. Each parameter gives one, and further
/// ones offer patterns that such spaces often have. The fit finds which of them matter.
class Features {
 public:
  /// `encoding` is_discrete().
  explicit Features(const Encoding& encoding);

  [[nodiscard]] std::size_t size() const { return features_.size(); }
  [[nodiscard]] std::vector<bool> is_categorical() const;
  [[nodiscard]] GaussianProcess::Input of(const Point& point) const;

 private:
  /// The sum of a term for each of some axes.
  struct Feature {
    std::vector<std::size_t> axes;
    std::map<double, double> terms{};  ///< By coordinate.
    double idle_term = 0;              ///< For a parameter that does not apply.
    bool is_categorical = false;
  };

  void add_parameter(const Axis& axis, std::size_t index);
  void add_powers_of_two(const Axis& axis, std::size_t index);
  void add_counts(const Encoding& encoding, std::size_t first);

  std::vector<Feature> features_;
};

}  // namespace tuned::tune::detail
