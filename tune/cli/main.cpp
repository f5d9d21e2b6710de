#include <CLI/CLI.hpp>
#include <functional>
#include <iostream>

#include "tune/cli/commands.hpp"

namespace tuned::cli {
namespace {

constexpr int status_failed = 1;
constexpr int status_bad_input = 2;

void add_node_flags(CLI::App& command, NodeFlags& flags) {
  const auto repeatable = [&command](const char* flag, std::vector<std::string>& values,
                                     const char* form, const char* help) {
    command.add_option(flag, values, help)->type_name(form)->allow_extra_args(false);
  };
  command.add_option("--name", flags.name, "The node's name (default: the host's)");
  command.add_option_function<double>(
      "--cpus", [&flags](double cpus) { flags.cpus = cpus; }, "CPUs to offer (default: detected)");
  command.add_option("--gpus", flags.gpus, "GPUs to offer (default: none)");
  command.add_option("--memory", flags.memory, "Memory to offer, such as 8G (default: detected)")
      ->type_name("SIZE");
  command
      .add_option("--object-memory", flags.object_memory,
                  "Objects beyond this move to disk (default: a third of the memory)")
      ->type_name("SIZE");
  repeatable("--resource", flags.resources, "NAME=AMOUNT", "A custom resource to offer");
  repeatable("--label", flags.labels, "NAME=VALUE", "A label to place work by");
  repeatable("--env", flags.env, "NAME[=VALUE]",
             "A variable that beats those that workers inherit");
  repeatable("--hide-env", flags.hide_env, "PATTERN", "More of this node's variables to hide");
  command.add_flag("--tcp-only", flags.tcp_only,
                   "Make other processes on this host reach it over TCP, as other hosts do");
}

int run(int argc, char** argv) {
  CLI::App app("Runs and shows a tuned cluster.", "tuned");
  app.set_version_flag("--version", "tuned " TUNED_VERSION);
  app.require_subcommand(0, 1);
  std::function<int()> chosen;
  const auto add = [&](const char* name, const char* help, const std::string& example,
                       std::function<int()> action) -> CLI::App& {
    return *app.add_subcommand(name, help)
                ->footer("Example:\n  " + example)
                ->callback([&chosen, action = std::move(action)] { chosen = action; });
  };

  HeadFlags head;
  CLI::App& head_command = add("head", "Run the head, which is a node too",
                               "tuned head --state ~/cluster", [&] { return run_head(head); });
  head_command.add_option("--state", head.node.state, "Its folder, where it writes the tickets")
      ->type_name("DIR")
      ->required();
  head_command
      .add_option("--listen", head.listen,
                  "Port 0 picks a free one, and keeps it (default: 0.0.0.0:0)")
      ->type_name("HOST:PORT");
  add_node_flags(head_command, head.node);

  NodeFlags node;
  std::string ticket;
  CLI::App& node_command = add("node", "Run a node", "tuned node --join node.ticket --cpus 8",
                               [&] { return run_node(ticket, node); });
  node_command.add_option("--join", ticket, "The head's node.ticket")
      ->type_name("TICKET")
      ->required();
  node_command.add_option("--state", node.state, "Its folder (default: a temporary one)")
      ->type_name("DIR");
  add_node_flags(node_command, node);

  ListFlags list;
  const auto add_listing = [&](const char* name, const char* help, int (*show)(const ListFlags&)) {
    CLI::App& command = add(name, help, std::string("tuned ") + name + " --cluster admin.ticket",
                            [&list, show] { return show(list); });
    command.add_option("--cluster", list.cluster, "A ticket")
        ->type_name("TICKET")
        ->envname("TUNED_CLUSTER");
    command.add_flag("--json", list.json, "Print JSON");
  };
  add_listing("status", "Show the cluster at a glance", show_status);
  add_listing("nodes", "List the nodes", show_nodes);
  add_listing("actors", "List your actors", show_actors);
  add_listing("groups", "List your placement groups", show_groups);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Error(ErrorCode::invalid_argument, std::string(error.what()) + ". See --help.");
  }
  if (chosen) return chosen();
  std::cerr << app.help();
  return status_bad_input;
}

int status_of(ErrorCode code) {
  const bool is_bad_input = code == ErrorCode::invalid_argument || code == ErrorCode::not_found ||
                            code == ErrorCode::permission_denied;
  return is_bad_input ? status_bad_input : status_failed;
}

}  // namespace
}  // namespace tuned::cli

int main(int argc, char** argv) {
  try {
    return tuned::cli::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "tuned: " << error.what() << '\n';
    const auto* own = dynamic_cast<const tuned::Error*>(&error);
    return own != nullptr ? tuned::cli::status_of(own->code()) : tuned::cli::status_failed;
  }
}
