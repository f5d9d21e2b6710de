#include "tune/storage/database/json.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "net/keys.hpp"
#include "runtime/base/text.hpp"
#include "tune/proto/words.hpp"
#include "tune/space/conditions.hpp"

namespace tuned::tune::detail {
namespace {

using Json = nlohmann::json;

std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json plain(const Value& value) {
  if (const auto flag = value.as<bool>()) return *flag;
  if (const auto integer = value.as<std::int64_t>()) return *integer;
  if (const auto real = value.as<double>()) return *real;
  return value.text();
}

Json plain(const Params& params) {
  Json object = Json::object();
  for (const auto& [name, value] : params) object[name] = plain(value);
  return object;
}

Json exact(const Value& value) {
  if (const double real = value.as<double>().value_or(0); !std::isfinite(real)) {
    return {{"real", number_text(real)}};
  }
  if (const auto text = value.as<std::string>(); text && !is_utf8(*text)) {
    return {{"bytes", net::to_hex(*text)}};
  }
  return plain(value);
}

Value parse_value(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  if (json.contains("real")) return std::stod(json.at("real").get<std::string>());
  return net::from_hex(json.at("bytes").get<std::string>()).value();
}

Json exact_object(const MetricList& metrics) {
  Json object = Json::object();
  for (const proto::Metric& metric : metrics) object[metric.name()] = exact(metric.value());
  return object;
}

/// Puts the values as they were reported in place of the numbers that were made of them.
void restore_reported(const std::string& as_reported, Json& metrics) {
  Json reported = Json::parse(as_reported);
  for (const auto& item : reported.items()) {
    const std::string name = metric_column(item.key());
    if (item.value().is_object()) {
      std::erase_if(metrics.get_ref<Json::object_t&>(), [inside = name + '/'](const auto& entry) {
        return entry.first.starts_with(inside);
      });
    }
    const bool is_amended = item.value().is_number() && metrics[name] != item.value();
    if (!is_amended) metrics[name] = std::move(item.value());
  }
}

}  // namespace

std::string exact_json(const ParamList& params) {
  Json object = Json::object();
  for (const auto& [name, value] : from_proto(params)) object[name] = exact(value);
  return dump(object);
}

std::string exact_json(const MetricList& metrics) { return dump(exact_object(metrics)); }

std::string exact_json(const proto::Iteration& row) {
  Json object = exact_object(row.metrics());
  if (!row.as_reported().empty()) object[""] = row.as_reported();
  return dump(object);
}

std::string exact_json(const Domain& domain) {
  Json values = Json::array();
  std::string kind = domain.kind() == Domain::Kind::grid ? "grid" : "choice";
  for (const Value& value : domain.values()) values.push_back(exact(value));
  if (domain.kind() == Domain::Kind::real || domain.kind() == Domain::Kind::integer) {
    kind = fmt::format("{}uniform{}", domain.is_log() ? "log" : "",
                       domain.kind() == Domain::Kind::integer ? "_int" : "");
    values = {exact(domain.low()), exact(domain.high())};
  }
  Json object;
  if (const auto& bell = domain.bell()) {
    kind = domain.is_log() ? "lognormal" : "normal";
    values.insert(values.begin(), {bell->mean, bell->deviation});
  }
  object[kind] = std::move(values);
  if (domain.step()) object["step"] = exact(*domain.step());
  if (domain.fallback()) object["otherwise"] = exact(*domain.fallback());
  if (domain.earlier_value()) object["earlier"] = exact(*domain.earlier_value());
  for (const Condition& condition : domain.conditions()) {
    if (condition.expression) {  // Under the one name that no parameter has.
      if (!is_repeated(condition))
        object["when"][""].push_back(exact(condition.expression->text()));
      continue;
    }
    object["when"][condition.name].push_back(Json::parse(exact_json(condition.values)));
  }
  return dump(object);
}

ParamList parse_params(std::string_view json) {
  Params params;
  const Json object = Json::parse(json);
  for (const auto& item : object.items()) params.set(item.key(), parse_value(item.value()));
  return to_proto(params);
}

MetricList parse_metrics(std::string_view json) {
  proto::Iteration row;
  parse_metrics(json, row);
  return std::move(*row.mutable_metrics());
}

void parse_metrics(std::string_view json, proto::Iteration& row) {
  const Json object = Json::parse(json);
  for (const auto& item : object.items()) {
    if (item.key().empty() && item.value().is_string()) {
      row.set_as_reported(item.value().get<std::string>());
      continue;
    }
    proto::Metric& metric = *row.add_metrics();
    metric.set_name(item.key());
    metric.set_value(parse_value(item.value()).as<double>().value());
  }
}

std::string plain_json(const ParamList& params) { return dump(plain(from_proto(params))); }

std::string result_line(const proto::Iteration& row, std::string_view config) {
  Json metrics = Json::object();
  for (const proto::Metric& metric : row.metrics()) {
    metrics[metric_column(metric.name())] = metric.value();
  }
  if (!row.as_reported().empty()) restore_reported(row.as_reported(), metrics);
  std::string line = dump(metrics);
  line.pop_back();
  fmt::format_to(
      std::back_inserter(line),
      R"({}"training_iteration":{},"time_total_s":{},"timestamp":{},"trial_id":{},"config":{}}})",
      metrics.empty() ? "" : ",", row.number(), row.seconds(), row.timestamp(), row.trial(),
      config);
  return line += '\n';
}

std::string plain_json(const TrialResult& trial) {
  return dump({{"id", trial.id},
               {"state", state_name(trial.state)},
               {"params", plain(trial.params)},
               {"iteration", trial.iteration},
               {"metrics", trial.metrics},
               {"attempts", trial.attempts},
               {"node", trial.node},
               {"error", trial.error},
               {"dir", trial.dir.native()},
               {"checkpoint", trial.checkpoint ? Json(trial.checkpoint->native()) : Json()},
               {"cloned_from", trial.cloned_from ? Json(*trial.cloned_from) : Json()},
               {"cut_short", trial.cut_short},
               {"ranked", trial.ranked},
               {"rerun_of", trial.rerun_of ? Json(*trial.rerun_of) : Json()}},
              2);
}

}  // namespace tuned::tune::detail
