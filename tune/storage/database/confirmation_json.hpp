#pragma once

#include <optional>
#include <string>
#include <tuned/tune/results.hpp>

namespace tuned::tune::detail {

class Record;

/// As the record and `tuned results --json` have it.
[[nodiscard]] std::string confirmation_json(const Confirmation& confirmation);
/// That of the experiment's last run, if it had one.
[[nodiscard]] std::optional<Confirmation> confirmation_in(Record& record);

}  // namespace tuned::tune::detail
