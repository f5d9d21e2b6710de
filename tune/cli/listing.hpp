// What the commands that look at a cluster share.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <tuned/cluster.hpp>
#include <vector>

#include "tune/cli/commands.hpp"

namespace tuned::cli {

using Json = nlohmann::ordered_json;
using Row = std::vector<std::string>;

/// Never a private cluster, which would have nothing to show.
[[nodiscard]] Cluster cluster_of(const ListFlags& flags);

[[nodiscard]] Json to_json(const Resources& resources);
/// Such as "1.5/4 CPUs, 8 GiB/8 GiB memory".
[[nodiscard]] std::string describe_free(const Resources& available, const Resources& total);
/// For each node's id.
[[nodiscard]] std::map<std::string, std::string> node_names(const Cluster& cluster);

void print_json(const Json& json);
/// The first row is the heading.
void print_table(const std::vector<Row>& rows);

}  // namespace tuned::cli
