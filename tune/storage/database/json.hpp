#pragma once

#include <string>
#include <string_view>
#include <tuned/tune/space.hpp>

#include "tune/proto/convert.hpp"

namespace tuned::tune::detail {

// For the record. These lose nothing: what JSON cannot hold becomes {"real": "nan"}, "inf" or
// "-inf", or {"bytes": "ff00"}. The readers throw where the text is anything else.

[[nodiscard]] std::string exact_json(const ParamList& params);
[[nodiscard]] std::string exact_json(const MetricList& metrics);
/// Such as {"loguniform":[1e-05,1.0]}. The same in every release, since records are compared by it.
[[nodiscard]] std::string exact_json(const Domain& domain);
/// The row's metrics. Its `as_reported` is a text under the name "".
[[nodiscard]] std::string exact_json(const proto::Iteration& row);
[[nodiscard]] ParamList parse_params(std::string_view json);
[[nodiscard]] MetricList parse_metrics(std::string_view json);
void parse_metrics(std::string_view json, proto::Iteration& row);

// For people's scripts. A number that is not finite is null, and a stray byte U+FFFD.

[[nodiscard]] std::string plain_json(const ParamList& params);
/// One line of result.json. `config` is plain_json() of the parameters.
[[nodiscard]] std::string result_line(const proto::Iteration& row, std::string_view config);
/// The members under their names.
[[nodiscard]] std::string plain_json(const TrialResult& trial);

}  // namespace tuned::tune::detail
