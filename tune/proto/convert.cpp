#include "tune/proto/convert.hpp"

#include "tune/proto/layout.hpp"

namespace tuned::tune::detail {

ParamList to_proto(const Params& params) {
  ParamList list;
  for (const auto& [name, value] : params) {
    proto::Param& param = *list.Add();
    param.set_name(name);
    if (const auto flag = value.as<bool>()) {
      param.set_boolean(*flag);
    } else if (const auto integer = value.as<std::int64_t>()) {
      param.set_integer(*integer);
    } else if (const auto real = value.as<double>()) {
      param.set_real(*real);
    } else {
      param.set_text(value.text());
    }
  }
  return list;
}

Params from_proto(const ParamList& list) {
  Params params;
  for (const proto::Param& param : list) {
    Value value = param.boolean();
    if (param.has_integer()) value = param.integer();
    if (param.has_real()) value = param.real();
    if (param.has_text()) value = param.text();
    params.set(param.name(), std::move(value));
  }
  return params;
}

MetricList to_proto(const Metrics& metrics) {
  MetricList list;
  for (const auto& [name, value] : metrics) {
    proto::Metric& metric = *list.Add();
    metric.set_name(name);
    metric.set_value(value);
  }
  return list;
}

Metrics from_proto(const MetricList& list) {
  Metrics metrics;
  for (const proto::Metric& metric : list) {
    metrics.emplace_hint(metrics.end(), metric.name(), metric.value());
  }
  return metrics;
}

proto::TrialRow to_proto(const TrialResult& trial) {
  proto::TrialRow row;
  row.set_id(trial.id);
  row.set_state(static_cast<int>(trial.state));
  *row.mutable_params() = to_proto(trial.params);
  row.set_iteration(trial.iteration);
  *row.mutable_metrics() = to_proto(trial.metrics);
  row.set_attempts(trial.attempts);
  row.set_node(trial.node);
  row.set_error(trial.error);
  row.set_cut_short(trial.cut_short);
  row.set_is_earlier(!trial.ranked);
  if (trial.rerun_of) row.set_rerun_of(*trial.rerun_of);
  if (trial.cloned_from) row.set_cloned_from(*trial.cloned_from);
  return row;
}

TrialResult from_proto(const proto::TrialRow& row, const std::filesystem::path& experiment_dir) {
  TrialResult trial{.id = row.id(),
                    .state = static_cast<TrialState>(row.state()),
                    .params = from_proto(row.params()),
                    .iteration = row.iteration(),
                    .metrics = from_proto(row.metrics()),
                    .attempts = row.attempts(),
                    .node = row.node(),
                    .error = row.error(),
                    .dir = trial_dir(experiment_dir, row.id()),
                    .cut_short = row.cut_short(),
                    .ranked = !row.is_earlier()};
  trial.outside = row.revision() < 0;
  if (row.has_rerun_of()) trial.rerun_of = row.rerun_of();
  if (row.has_scored_checkpoint()) trial.checkpoint = trial.dir / checkpoint_name(row.iteration());
  if (row.has_cloned_from()) trial.cloned_from = row.cloned_from();
  return trial;
}

}  // namespace tuned::tune::detail
