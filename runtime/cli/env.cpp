#include "runtime/cli/listing.hpp"
#include "runtime/env/worker_environment.hpp"
#include "runtime/extension/environment.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::cli {

int show_env(const ListFlags& flags, const std::vector<std::string>& names) {
  proto::ToHead question;
  question.mutable_list_nodes()->mutable_variables()->Assign(names.begin(), names.end());
  question.mutable_list_nodes()->set_declared(names.empty());
  const proto::Reply reply = ask(cluster_of(flags), std::move(question));
  Json json = Json::object();
  std::vector<Row> rows{{"NODE", "VARIABLE"}};
  for (const proto::NodeRow& node : reply.nodes()) {
    if (!node.alive()) continue;
    Variables variables = runtime::from_proto(node.variables());
    // Declared variables may be secrets, so those that look like one show only if asked for.
    for (auto& [name, value] : variables) {
      if (names.empty() && runtime::matches(name, runtime::default_hidden())) value = "(hidden)";
    }
    json[node.name()] = variables;
    for (const auto& [name, value] : variables) {
      rows.push_back({node.name(), std::string(name).append("=").append(value)});
    }
    if (variables.empty()) rows.push_back({node.name(), ""});
  }
  flags.json ? print_json(json) : print_table(rows);
  return 0;
}

int show_layers(const ListFlags& flags, const std::string& id) {
  if (id.empty())
    throw Error(ErrorCode::invalid_argument, "--of needs an actor's or a trial's id.");
  proto::ToHead question;
  question.set_list_layers(id);
  const proto::Reply reply = ask(cluster_of(flags), std::move(question));
  Json json = Json::object();
  std::vector<Row> rows{{"VARIABLE", "LAYER"}};
  for (const proto::LayerRow& row : reply.layers()) {
    const std::string layer(to_string(static_cast<EnvLayer>(row.layer())));
    json[row.name()] = layer;
    rows.push_back({row.name(), layer});
  }
  flags.json ? print_json(json) : print_table(rows);
  return 0;
}

}  // namespace tuned::cli
