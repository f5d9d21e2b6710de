#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <tuned/cluster.hpp>
#include <vector>

#include "runtime/cli/commands.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::cli {

using Json = nlohmann::ordered_json;
using Row = std::vector<std::string>;

/// Connects to the cluster that the flags name. A private one, which is empty, only on request.
[[nodiscard]] Cluster cluster_of(const ListFlags& flags);

[[nodiscard]] const detail::Context& context_of(const Cluster& cluster);
/// Waits for the head's reply, and throws its failure.
proto::Reply ask(const Cluster& cluster, proto::ToHead question);

/// As many digits as tell ids apart in practice. Commands take the start of an id.
[[nodiscard]] std::string short_id(const std::string& id);
/// Such as "2 CPUs and 1 GPU". Empty for nothing.
[[nodiscard]] std::string describe(const proto::Amounts& amounts);
[[nodiscard]] Json to_json(const proto::Amounts& amounts);
[[nodiscard]] Json to_json(const Resources& resources);
/// Such as "1.5/4 CPUs, 8 GiB/8 GiB memory".
[[nodiscard]] std::string describe_free(const Resources& available, const Resources& total);
/// Maps each node's id to its name.
[[nodiscard]] std::map<std::string, std::string> node_names(const Cluster& cluster);

// What `nodes`, `jobs`, `why` and `user list` print with --json.

[[nodiscard]] Json nodes_json(const std::vector<NodeInfo>& nodes);
[[nodiscard]] Json jobs_json(const Cluster& cluster, bool with_trials);
[[nodiscard]] Json waits_json(const Cluster& cluster);
[[nodiscard]] Json users_json(const Cluster& cluster);

void print_json(const Json& json);
/// The first row is the heading.
void print_table(const std::vector<Row>& rows);

}  // namespace tuned::cli
