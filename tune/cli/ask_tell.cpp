// The ask-and-tell half of the protocol: each request is a line of JSON, and gets one in answer.
#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <tuned/tune/ask_tell.hpp>
#include <utility>

#include "tune/cli/commands.hpp"
#include "tune/config/search_file.hpp"

namespace tuned::cli {
namespace {

using Message = nlohmann::ordered_json;

constexpr int ask_tell_protocol = 1;
constexpr int max_message_levels = 64;

[[noreturn]] void refuse_request(const std::string& why) {
  throw Error(ErrorCode::invalid_argument, why);
}

Message parse_request(const std::string& line) {
  // Copying and printing a value recurse.
  const auto limit_depth = [](int depth, Message::parse_event_t /*event*/, Message& /*value*/) {
    if (depth <= max_message_levels) return true;
    refuse_request(fmt::format("the line has more than {} levels.", max_message_levels));
  };
  Message request = Message::parse(line, limit_depth, /*allow_exceptions=*/false);
  if (!request.is_object()) {
    refuse_request(
        "the line is no JSON object. Put all of a request on one line, and write a number that is "
        R"(not finite as "nan", "inf" or "-inf".)");
  }
  return request;
}

/// An empty one where it is missing.
const Message& object_under(const Message& request, const char* name) {
  static const Message none = Message::object();
  const auto found = request.find(name);
  if (found == request.end()) return none;
  if (!found->is_object()) refuse_request(fmt::format("\"{}\" must be an object.", name));
  return *found;
}

int requested_trial(const Message& request) {
  const auto found = request.find("trial");
  const double id = found != request.end() && found->is_number() ? found->get<double>() : -1;
  if (id < 0 || id > INT_MAX || id != std::floor(id))
    refuse_request("\"trial\" must be a trial's id, which is a whole number from 0 up.");
  return static_cast<int>(id);
}

tune::Metrics requested_metrics(const Message& request) {
  tune::Metrics metrics;
  for (const auto& [name, value] : object_under(request, "metrics").items()) {
    if (value.is_number()) {
      metrics[name] = value.get<double>();
    } else if (value == "nan" || value == "inf" || value == "-inf") {
      metrics[name] = std::stod(value.get<std::string>());
    } else {
      refuse_request(fmt::format(R"(metrics.{} must be a number, "nan", "inf" or "-inf".)", name));
    }
  }
  return metrics;
}

/// Many writers of JSON do not tell 1 from 1.0, so a whole number gets the kind that `domain` has.
tune::Value requested_value(const std::string& name, const Message& value,
                            const tune::Domain& domain) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_number())
    refuse_request(fmt::format("params.{} must be a boolean, a number or a text.", name));
  const auto real = value.get<double>();
  if (value.is_number_float() && domain.contains(real)) return real;
  const bool fits = value.is_number_unsigned() ? value.get<std::uint64_t>() <= INT64_MAX
                                               : std::abs(real) < 0x1p63;
  if (!fits || real != std::floor(real)) return real;
  const auto whole = value.get<std::int64_t>();
  return domain.contains(whole) || !domain.contains(real) ? tune::Value(whole) : real;
}

tune::Params requested_params(const Message& request, const tune::Space& space) {
  tune::Params params;
  for (const auto& item : object_under(request, "params").items()) {
    const auto entry = std::ranges::find(space, item.key(), &tune::Space::Entry::first);
    if (entry == space.end()) refuse_request(fmt::format("the space has no \"{}\".", item.key()));
    params.set(item.key(), requested_value(item.key(), item.value(), entry->second));
  }
  return params;
}

Message message_part(const tune::Params& params) {
  Message part = Message::object();
  for (const auto& [name, value] : params) {
    if (const auto flag = value.as<bool>()) {
      part[name] = *flag;
    } else if (const auto whole = value.as<std::int64_t>()) {
      part[name] = *whole;
    } else if (const auto real = value.as<double>()) {
      part[name] = *real;
    } else {
      part[name] = value.text();
    }
  }
  return part;
}

Message message_part(const tune::TrialResult& trial) {
  Message metrics = Message::object();
  for (const auto& [name, value] : trial.metrics) {
    metrics[name] = std::isfinite(value) ? Message(value) : Message(fmt::format("{}", value));
  }
  return {{"trial", trial.id}, {"params", message_part(trial.params)}, {"metrics", metrics}};
}

/// The search that a `start` request describes. A request that it refuses changes nothing.
class ServedSearch {
 public:
  explicit ServedSearch(const Message& request) : ServedSearch(described_in(request)) {}

  Message answer(const std::string& type, const Message& request) {
    if (type == "ask") return ask(requested_params(request, space_));
    if (type == "add")
      return {{"type", "added"}, {"trial", search_.add(requested_params(request, space_))}};
    if (type == "best") return best();
    const int trial = requested_trial(request);
    if (type == "report") search_.report(trial, requested_metrics(request));
    if (type == "tell") search_.tell(trial, requested_metrics(request));
    if (type == "stop") search_.stop(trial);
    if (type == "fail") search_.fail(trial);
    return {{"type", "ok"}};
  }

 private:
  explicit ServedSearch(const config::Search& described)
      : space_(described.space),
        has_objectives_(!described.options.objectives.empty()),
        search_(space_, options_of(described.options)) {}

  static config::Search described_in(const Message& request) {
    const std::string name = "search";
    const Message& keys = object_under(request, "search");
    if (!keys.contains("space")) refuse_request(R"(start needs a "search" with a "space".)");
    const config::Field root(config::parse_document(keys.dump(), name), name);
    root.allow_only({"space", "forbid", "try_first", "metric", "mode", "objectives", "constraints",
                     "searcher", "seed", "num_samples", "allow_repeats", "learn_from"});
    config::Search described;
    config::read_space(root, described);
    described.options.num_samples = tune::Options::no_limit;
    config::read_options(root, described.options);
    return described;
  }

  static tune::AskTellOptions options_of(const tune::Options& options) {
    std::vector<tune::Objective> objectives = options.objectives;
    if (objectives.empty())
      objectives.push_back({options.metric, options.mode.value_or(tune::Mode::min)});
    return {.num_samples = options.num_samples == tune::Options::no_limit ? 0 : options.num_samples,
            .allow_repeats = options.allow_repeats,
            .seed = options.seed,
            .searcher = options.searcher,
            .learn_from = options.learn_from,
            .objectives = std::move(objectives),
            .constraints = options.constraints};
  }

  Message ask(const tune::Params& given) {
    const std::optional<tune::AskTell::Ask> trial = search_.ask(given);
    if (!trial) return {{"type", "done"}};
    return {{"type", "trial"}, {"trial", trial->trial_id}, {"params", message_part(trial->params)}};
  }

  [[nodiscard]] Message best() const {
    Message answer{{"type", "best"}};
    answer.update(message_part(search_.best()));
    if (!has_objectives_) return answer;
    Message& front = answer["pareto_front"] = Message::array();
    for (const tune::TrialResult& trial : search_.pareto_front())
      front.push_back(message_part(trial));
    return answer;
  }

  tune::Space space_;
  bool has_objectives_;
  tune::AskTell search_;
};

Message answer_line(const std::string& line, std::optional<ServedSearch>& search) {
  static const config::Names types{"start", "ask", "add", "report", "tell", "stop", "fail", "best"};
  const Message request = parse_request(line);
  const auto member = request.find("type");
  if (member == request.end() || !member->is_string())
    refuse_request(R"(a request needs a "type", such as "ask".)");
  const auto type = member->get<std::string>();
  if (std::ranges::count(types, type) == 0) {
    refuse_request(
        fmt::format("the type \"{}\" is unknown.{}", type, config::suggestion(type, types)));
  }
  if (type == "start") {
    search = ServedSearch(request);
    return {{"type", "started"}, {"protocol", ask_tell_protocol}};
  }
  if (!search) refuse_request("there is no search yet. Send \"start\" first.");
  return search->answer(type, request);
}

}  // namespace

int serve_ask_tell() {
  std::optional<ServedSearch> search;
  bool is_first = true;
  for (std::string line; std::cout && std::getline(std::cin, line);) {
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    Message answer;
    try {
      answer = answer_line(line, search);
    } catch (const std::exception& error) {
      answer = {{"type", "error"}, {"message", error.what()}};
    }
    if (std::exchange(is_first, false)) answer["protocol"] = ask_tell_protocol;
    std::cout << answer.dump(-1, ' ', false, Message::error_handler_t::replace) << '\n'
              << std::flush;
  }
  return 0;
}

}  // namespace tuned::cli
