#include "runtime/cli/listing.hpp"

#include <fmt/format.h>

#include "runtime/base/table.hpp"
#include "runtime/base/text.hpp"
#include "runtime/client/connection/connection.hpp"

namespace tuned::cli {

Cluster cluster_of(const ListFlags& flags) {
  if (!flags.cluster.empty()) return connect(flags.cluster);
  if (flags.is_private) return connect();
  throw Error(
      ErrorCode::invalid_argument,
      "no cluster is named. Give --cluster TICKET, or set TUNED_CLUSTER to a ticket's path.");
}

const detail::Context& context_of(const Cluster& cluster) {
  return detail::use(detail::Access::of(cluster), "Cluster");
}

proto::Reply ask(const Cluster& cluster, proto::ToHead question) {
  return context_of(cluster).connection->head().ask(std::move(question));
}

std::string short_id(const std::string& id) {
  constexpr std::size_t digits = 8;
  return id.substr(0, digits);
}

std::string describe(const proto::Amounts& amounts) {
  const runtime::Amounts exact = runtime::from_proto(amounts);
  return exact == runtime::Amounts() ? "" : runtime::describe(exact, exact);
}

Json to_json(const proto::Amounts& amounts) {
  return to_json(runtime::to_resources(runtime::from_proto(amounts)));
}

Json to_json(const Resources& resources) {
  return {{"cpus", resources.cpus.value_or(0)},
          {"gpus", resources.gpus},
          {"memory_bytes", resources.memory_bytes},
          {"custom", resources.custom}};
}

std::string describe_free(const Resources& available, const Resources& total) {
  std::string text = fmt::format("{}/{} CPUs", available.cpus.value_or(0), total.cpus.value_or(0));
  if (total.gpus > 0) text += fmt::format(", {}/{} GPUs", available.gpus, total.gpus);
  text += fmt::format(", {}/{} memory", describe_bytes(available.memory_bytes),
                      describe_bytes(total.memory_bytes));
  for (const auto& [name, amount] : total.custom) {
    text += fmt::format(", {}/{} {}", available.custom.at(name), amount, name);
  }
  return text;
}

std::map<std::string, std::string> node_names(const Cluster& cluster) {
  std::map<std::string, std::string> names;
  for (const NodeInfo& node : cluster.nodes()) names[node.id] = node.name;
  return names;
}

void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_table(const std::vector<Row>& rows) {
  Table table = rows;
  for (Row& row : table) {
    // Names come from users, and must not steer the terminal.
    for (std::string& cell : row) cell = cell.empty() ? "-" : printable(cell);
  }
  for (const std::string& line : format_table(table)) fmt::print("{}\n", line);
}

}  // namespace tuned::cli
