// Objectives and constraints as the record has them: JSON, or nothing where there are none.
#pragma once

#include <string>
#include <tuned/tune/results.hpp>
#include <vector>

namespace tuned::tune::detail {

[[nodiscard]] std::string objectives_json(const std::vector<Objective>& objectives);
[[nodiscard]] std::string constraints_json(const std::vector<Constraint>& constraints);

[[nodiscard]] std::vector<Objective> parse_objectives(const std::string& json);
[[nodiscard]] std::vector<Constraint> parse_constraints(const std::string& json);

}  // namespace tuned::tune::detail
