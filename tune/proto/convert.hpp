// Conversions between the tuner's Protobuf messages and its C++ types.
#pragma once

#include <tuned/tune/results.hpp>

#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

using ParamList = google::protobuf::RepeatedPtrField<proto::Param>;
using MetricList = google::protobuf::RepeatedPtrField<proto::Metric>;

[[nodiscard]] ParamList to_proto(const Params& params);
[[nodiscard]] Params from_proto(const ParamList& list);
[[nodiscard]] MetricList to_proto(const Metrics& metrics);
[[nodiscard]] Metrics from_proto(const MetricList& list);
/// Leaves out paths: they follow from the experiment's folder.
[[nodiscard]] proto::TrialRow to_proto(const TrialResult& trial);
[[nodiscard]] TrialResult from_proto(const proto::TrialRow& row,
                                     const std::filesystem::path& experiment_dir);

}  // namespace tuned::tune::detail
