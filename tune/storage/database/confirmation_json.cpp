#include "tune/storage/database/confirmation_json.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "tune/storage/database/record.hpp"

namespace tuned::tune::detail {
namespace {

nlohmann::json interval_json(const Interval& interval) {
  return {{"mean", interval.mean}, {"low", interval.low}, {"high", interval.high}};
}

Interval parse_interval(const nlohmann::json& json) {
  // Values near the largest double overflow, and are then written as null.
  const auto number = [&json](const char* key) {
    return json.at(key).is_null() ? std::nan("") : json.at(key).get<double>();
  };
  return {number("mean"), number("low"), number("high")};
}

}  // namespace

std::string confirmation_json(const Confirmation& confirmation) {
  nlohmann::json json = interval_json(confirmation.value);
  json["trial"] = confirmation.trial_id;
  json["runs"] = confirmation.runs;
  json["reuses_instances"] = confirmation.reuses_instances;
  if (confirmation.baseline_id) json["baseline"] = *confirmation.baseline_id;
  if (confirmation.gain) json["gain"] = interval_json(*confirmation.gain);
  return json.dump();
}

std::optional<Confirmation> confirmation_in(Record& record) {
  const std::string text = record.confirmation();
  if (text.empty()) return std::nullopt;
  const nlohmann::json json = nlohmann::json::parse(text);
  Confirmation confirmation{.trial_id = json.at("trial").get<int>(),
                            .runs = json.at("runs").get<int>(),
                            .value = parse_interval(json),
                            .reuses_instances = json.at("reuses_instances").get<bool>()};
  if (json.contains("baseline")) confirmation.baseline_id = json.at("baseline").get<int>();
  if (json.contains("gain")) confirmation.gain = parse_interval(json.at("gain"));
  return confirmation;
}

}  // namespace tuned::tune::detail
