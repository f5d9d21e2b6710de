#include "runtime/client/pools/pool_sizes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/extension/environment.hpp"

namespace tuned::runtime {
namespace {

constexpr int max_count = 10'000;

[[noreturn]] void refuse(const std::string& why) {
  throw Error(ErrorCode::invalid_argument, "PoolOptions::" + why);
}

void check(const PerNode& number, std::string_view member) {
  const auto check_count = [member](int count, int least) {
    if (count >= least && count <= max_count) return;
    refuse(fmt::format("{} must be {} to {}, but is {}.", member, least, max_count, count));
  };
  if (const auto* fixed = std::get_if<int>(&number)) return check_count(*fixed, 1);
  const auto* variable = std::get_if<NodeVariable>(&number);
  if (variable != nullptr && variable->otherwise) check_count(*variable->otherwise, 0);
  if ((variable != nullptr ? variable->name : std::get<NodeResource>(number).name).empty()) {
    refuse(fmt::format("{} needs the name of a variable or of a resource.", member));
  }
}

std::int64_t amount_of(const Amounts& total, const std::string& name) {
  if (name == "cpus") return total.cpus;
  if (name == "gpus") return total.gpus;
  const auto custom = total.custom.find(name);
  return custom == total.custom.end() ? 0 : custom->second;
}

struct Reading {
  int count = 0;
  bool is_stated = false;  ///< By the node itself.
  std::string problem;
};

Reading read_variable(const NodeVariable& variable, const NodeOffer& node) {
  const auto entry = node.variables.find(variable.name);
  if (entry == node.variables.end() && node.undeclared.contains(variable.name)) {
    return {.problem = fmt::format("{0} on {1} is not declared, so only the admin can read it. "
                                   "Start that node with --env {0}.",
                                   variable.name, node.name)};
  }
  if (entry == node.variables.end()) return {.count = variable.otherwise.value_or(0)};
  const std::optional<unsigned> count = parse_count(entry->second);
  if (count && *count <= max_count) return {.count = static_cast<int>(*count), .is_stated = true};
  return {.problem = fmt::format("{} on {} is not a whole number from 0 to {}. Correct it, and "
                                 "start that node again.",
                                 variable.name, node.name, max_count)};
}

Reading read_number(const PerNode& number, const NodeOffer& node) {
  if (const auto* fixed = std::get_if<int>(&number)) return {.count = *fixed};
  if (const auto* variable = std::get_if<NodeVariable>(&number)) {
    return read_variable(*variable, node);
  }
  const std::string& name = std::get<NodeResource>(number).name;
  const std::int64_t count = amount_of(node.total, name) / Amounts::one;
  if (count <= max_count) return {.count = static_cast<int>(count), .is_stated = true};
  return {.problem = fmt::format("{} has {} of \"{}\", and a pool counts up to {}.", node.name,
                                 count, name, max_count)};
}

}  // namespace

PoolSizes::PoolSizes(PoolOptions options)
    : options_(std::move(options)), each_(to_amounts(options_.resources, 0)) {
  if (options_.actors) check(*options_.actors, "actors");
  check(options_.max_concurrency, "max_concurrency");
  if (options_.max_restarts < 0) {
    refuse(fmt::format("max_restarts must be 0 or more, but is {}.", options_.max_restarts));
  }
  if (options_.max_waiting_calls == 0) refuse("max_waiting_calls must be 1 or more, but is 0.");
  if (options_.placement.group || options_.placement.bundle) {
    refuse("placement cannot name a group, since a pool follows the nodes. Use node or labels.");
  }
}

std::vector<std::string> PoolSizes::variables() const {
  std::vector<std::string> names;
  for (const PerNode& number : {options_.actors.value_or(1), options_.max_concurrency}) {
    if (const auto* variable = std::get_if<NodeVariable>(&number)) names.push_back(variable->name);
  }
  return names;
}

bool PoolSizes::allows(const NodeOffer& node) const {
  const std::string& wanted = options_.placement.node;
  return (wanted.empty() || wanted == node.id || wanted == node.name || wanted == node.address) &&
         std::ranges::includes(node.labels, options_.placement.labels);
}

std::optional<int> PoolSizes::room_on(const NodeOffer& node) const {
  if (each_ == Amounts()) return std::nullopt;
  std::int64_t room = max_count;
  const auto limit = [&room](std::int64_t total, std::int64_t each) {
    if (each > 0) room = std::min(room, total / each);
  };
  limit(node.total.cpus, each_.cpus);
  limit(node.total.memory_bytes, each_.memory_bytes);
  for (const auto& [name, amount] : each_.custom) limit(amount_of(node.total, name), amount);
  // A fraction never spans two devices, so the rest of each is of no use.
  const bool is_fraction = each_.gpus > 0 && each_.gpus < Amounts::one;
  const std::int64_t usable = Amounts::one - (is_fraction ? Amounts::one % each_.gpus : 0);
  limit(node.total.gpus / Amounts::one * usable, each_.gpus);
  return static_cast<int>(room);
}

NodeShare PoolSizes::share_of(const NodeOffer& node) const {
  NodeShare share{.id = node.id, .name = node.name};
  if (!allows(node)) return share;
  const std::optional<int> room = room_on(node);
  const Reading actors = read_number(options_.actors.value_or(room.value_or(1)), node);
  share.problem = actors.problem;
  // A node with no CPUs, such as many a head, is not meant for work.
  const bool is_unfit = room ? *room == 0 : node.total.cpus == 0 && options_.placement.node.empty();
  if (actors.count == 0 || (is_unfit && !actors.is_stated)) return share;

  const Reading calls = read_number(options_.max_concurrency, node);
  share.problem = calls.problem;
  const auto* variable = std::get_if<NodeVariable>(&options_.max_concurrency);
  if (actors.is_stated && variable != nullptr && !variable->otherwise && share.problem.empty() &&
      !node.variables.contains(variable->name)) {
    share.problem =
        fmt::format("{} on {} is not set, or is hidden. Start that node with --env {}=N.",
                    variable->name, node.name, variable->name);
  }
  if (calls.count == 0) return share;

  share.actors = std::min(actors.count, room.value_or(max_count));
  share.max_concurrency = calls.count;
  if (share.actors < actors.count) {
    share.problem = fmt::format("{} has room for only {} of its actors: each asks for {}.",
                                node.name, share.actors, describe(each_, each_));
  }
  return share;
}

std::string PoolSizes::describe_needs() const {
  std::vector<std::string> needs;
  const Placement& placement = options_.placement;
  if (!placement.node.empty()) needs.push_back(fmt::format("is \"{}\"", placement.node));
  for (const auto& [name, value] : placement.labels) {
    needs.push_back(fmt::format("has the label {}={}", name, value));
  }
  for (const PerNode& number : {options_.actors.value_or(1), options_.max_concurrency}) {
    if (const auto* variable = std::get_if<NodeVariable>(&number)) {
      needs.push_back(fmt::format("shows a variable {0} above 0 (--env {0}=N)", variable->name));
    } else if (const auto* resource = std::get_if<NodeResource>(&number)) {
      needs.push_back(fmt::format("has 1 or more of \"{}\"", resource->name));
    }
  }
  if (each_ != Amounts()) needs.push_back("has " + describe(each_, each_));
  return needs.empty() ? "has CPUs" : fmt::format("{}", fmt::join(needs, " and "));
}

}  // namespace tuned::runtime
