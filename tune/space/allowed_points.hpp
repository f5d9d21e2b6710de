#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <tuned/tune/space.hpp>
#include <unordered_map>
#include <vector>

#include "tune/space/draws.hpp"

namespace tuned::tune::detail {

/// Finds points that are not forbidden, also where they are too rare to be drawn. A local search
/// moves the parameters of an expression that forbids its point, and keeps each move that leaves
/// the expressions no further from failing. A predicate says neither what it reads nor how far off
/// a point is, so against one it can only draw.
class AllowedPoints {
 public:
  /// For points that have given values for the names in `given`. `space` must outlive it.
  AllowedPoints(const Space& space, const Params& given);

  /// Whether there is one, where this is one of `num_questions` that share the effort. It is exact
  /// where few values of the other parameters matter.
  [[nodiscard]] bool exist(const Params& given, std::size_t num_questions);
  /// One for which `is_usable` is true.
  [[nodiscard]] std::optional<Params> find(const Params& given, Draws& draws,
                                           const std::function<bool(const Params&)>& is_usable);

 private:
  struct Ban {
    const Expression* expression = nullptr;  ///< Null for the predicates.
    std::vector<std::size_t> free;           ///< Its parameters and their ancestors in `free_`.
  };

  struct Position {
    std::vector<double> units;  ///< One for each of `free_`.
    Params params{};            ///< Also those that do not apply.
    double cost = 0;
    std::vector<const Ban*> broken{};
    bool is_hopeless = false;  ///< The given values alone break a ban.
  };

  [[nodiscard]] bool exist_among(const Params& given, std::size_t steps) const;
  [[nodiscard]] bool search(const Params& given, Draws& draws, std::size_t steps,
                            const std::function<bool(const Params&)>& is_the_end) const;
  [[nodiscard]] Position position_at(std::vector<double> units, Params params) const;
  [[nodiscard]] std::vector<double> drawn_units(Draws& draws) const;
  [[nodiscard]] std::size_t max_steps() const;
  /// The values of `given` that the bans depend on.
  [[nodiscard]] Params relevant_part(const Params& given) const;

  const Space& space_;
  Space relevant_;                  ///< The parameters that the bans depend on.
  Names relevant_names_;            ///< Views into `space_`.
  Params constants_;                ///< Those of them with one value.
  std::vector<Space::Entry> free_;  ///< The others that are not given, by name.
  std::vector<Ban> bans_;
  std::unordered_map<std::string, bool> answers_;
};

}  // namespace tuned::tune::detail
