#include <CLI/CLI.hpp>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <iostream>

#include "tune/cli/commands.hpp"
#include "tune/cli/manual.hpp"
#include "tune/web/dashboard/dashboard.hpp"

namespace tuned::cli {
namespace {

constexpr const char* version = "tuned " TUNED_VERSION;
constexpr std::string_view example_heading = "Example:\n  ";

std::string example_footer(const std::string& example) {
  return std::string(example_heading).append("tuned ").append(example).append("\n");
}

/// The help text of a command and its subcommands.
Topic topic_of(const CLI::App& command) {
  Topic topic{.name = command.get_name(),
              .summary = command.get_description(),
              .example = command.get_footer().substr(example_heading.size())};
  topic.example.pop_back();
  for (const CLI::Option* option : command.get_options()) {
    if (option == command.get_help_ptr()) continue;
    const bool takes_value = option->get_expected_max() > 0 && option->nonpositional();
    topic.options.push_back({.names = option->get_name(option->get_positional(), true),
                             .value = takes_value ? option->get_type_name() : "",
                             .summary = option->get_description(),
                             .is_required = option->get_required()});
  }
  const auto is_listed = [](const CLI::App* below) { return !below->get_group().empty(); };
  for (const CLI::App* below : command.get_subcommands(is_listed)) {
    topic.commands.push_back(topic_of(*below));
  }
  return topic;
}

void add_node_flags(CLI::App& command, NodeFlags& flags) {
  const auto single = [&command](const char* flag, std::string& value, const char* form,
                                 const char* help) {
    command.add_option(flag, value, help)->type_name(form);
  };
  const auto repeatable = [&command](const char* flag, std::vector<std::string>& values,
                                     const char* form, const char* help) {
    command.add_option(flag, values, help)->type_name(form)->allow_extra_args(false);
  };
  command.add_option("--name", flags.name, "The node's name (default: the host's)");
  command.add_option_function<double>(
      "--cpus", [&flags](double cpus) { flags.cpus = cpus; }, "CPUs to offer (default: detected)");
  command.add_option_function<unsigned>(
      "--gpus", [&flags](unsigned gpus) { flags.gpus = gpus; },
      "GPUs to offer (default: detected)");
  single("--memory", flags.memory, "SIZE", "Memory to offer, such as 8G (default: detected)");
  single("--object-memory", flags.object_memory, "SIZE",
         "Objects beyond this move to disk (default: a third of the memory)");
  single("--cache-size", flags.cache_size, "SIZE",
         "Unused code and files beyond this are removed (default: 10G)");
  single("--user-object-memory", flags.user_object_memory, "SIZE",
         "One user's objects beyond this move to disk (default: half of --object-memory)");
  single("--user-disk", flags.user_disk, "SIZE",
         "The most that one user has in --state (default: half of the room there)");
  single("--user-descriptors", flags.user_descriptors, "N",
         "The most for one user's workers and links (default: under half of ulimit -n)");
  single("--user-workers", flags.user_workers, "N",
         "The most that one user has (default: by the memory, and ulimit -u)");
  repeatable("--resource", flags.resources, "NAME=AMOUNT", "A custom resource to offer");
  repeatable("--label", flags.labels, "NAME=VALUE", "A label to place work by");
  repeatable("--env", flags.env, "NAME[=VALUE]",
             "A variable that beats those that workers inherit");
  repeatable("--hide-env", flags.hide_env, "PATTERN",
             "Variables of this node that neither the admin nor any worker gets");
  command.add_option("--user-ids", flags.user_ids, "As root: the Unix user ids for users' workers")
      ->type_name("FIRST-LAST");
  repeatable("--allow-read", flags.allow_read, "PATH",
             "Without root: a private file or folder that users' workers may read");
  repeatable("--allow-write", flags.allow_write, "PATH",
             "Without root: a file, folder or socket that they may also write");
  command.add_flag("--trust-users", flags.trust_users,
                   "All users are trusted, so their workers need not be kept apart");
  single("--drain-timeout", flags.drain_timeout, "TIME",
         "How long tasks and trials have to leave after SIGTERM (default: 20s)");
  command.add_flag("--relay-only", flags.relay_only,
                   "Open no port: other hosts reach this node through the head");
  command.add_flag("--tcp-only", flags.tcp_only,
                   "Make other processes on this host reach it over TCP, as other hosts do");
}

/// The parsed command line, and the command that it selects.
class CommandLine {
 public:
  explicit CommandLine(CLI::App& app) {
    // Not envname(): CLI11 applies that for every command, so it would undo another's --cluster.
    if (const char* ticket = std::getenv("TUNED_CLUSTER")) list_.cluster = ticket;
    add_searches(app);
    add_launchers(app);
    add_daemons(app);
    add_listings(app);
    add_work_commands(app);
    add_user_commands(*app.add_subcommand("user", "Add, remove and list users")
                           ->footer(example_footer("user add alice > alice.ticket"))
                           ->require_subcommand(1));
    add_descriptions(app);
  }

  /// Empty where no command was given.
  [[nodiscard]] const std::function<int()>& chosen() const { return chosen_; }

 private:
  CLI::App& add(CLI::App& parent, const char* name, const char* help, const std::string& example,
                std::function<int()> action) {
    return *parent.add_subcommand(name, help)
                ->footer(example_footer(example))
                ->callback([this, action = std::move(action)] { chosen_ = action; });
  }

  CLI::App& with_cluster(CLI::App& command) {
    command.add_option("--cluster", list_.cluster, "A ticket's path (default: TUNED_CLUSTER)")
        ->type_name("TICKET");
    return command;
  }

  CLI::App& with_json(CLI::App& command) {
    with_cluster(command).add_flag("--json", list_.json, "Print JSON");
    return command;
  }

  void add_searches(CLI::App& app) {
    CLI::App& run = with_json(add(app, "run", "Tune any program, as a search file says",
                                  "run search.yaml --num-samples 100", [this] {
                                    run_.list = list_;
                                    return run_search(run_);
                                  }));
    run.add_option("FILE", run_.file, "The search file, in YAML or JSON")->required();
    run.add_option("--name", run_.name, "The same name continues the same experiment");
    run.add_option("--storage", run_.storage,
                   "Where results go (default: tuned_results, beside FILE)")
        ->type_name("DIR");
    run.add_option("--num-samples", run_.num_samples, "How many trials")
        ->check((CLI::Range(1, INT_MAX) | CLI::IsMember({-1})).description(""));
    run.add_flag("--accept-earlier", run_.accept_earlier,
                 "Rank the trials from before a change with the new ones");
    run.add_flag("--retry-failed", run_.retry_failed, "Run failed trials again");
    run.add_flag("--dry-run", run_.dry_run,
                 "Check the file, and print what would travel and the first commands");
    run.add_option("--log", run_.log,
                   "With --dry-run: show what would be read from this saved output")
        ->type_name("FILE")
        ->check(CLI::ExistingFile.description(""))
        ->needs("--dry-run");
    run.add_flag("--detach", run_.detach, "Go on in the background, also once the terminal closes")
        ->excludes("--dry-run");
    run.add_flag("-q,--quiet", run_.quiet, "Show no progress");
    run.add_option("--caller", run_.caller, "The socket of the Python script that starts this run")
        ->type_name("FD")
        ->excludes("--detach");

    CLI::App& results =
        add(app, "results", "Show an experiment's best trials", "results tuned_results/svm",
            [this] { return show_results(dir_, top_, list_.json); });
    results.add_option("DIR", dir_, "The experiment's folder")->required();
    results.add_option("--top", top_, "How many, or 0 for all (default: 10)")
        ->check(CLI::Range(0, INT_MAX).description(""));
    results.add_flag("--json", list_.json, "Print JSON, with all trials");

    CLI::App& report = add(app, "report", "Write an experiment's plots and trials as a web page",
                           "report tuned_results/svm", [this] { return report_on(dir_, output_); });
    report.add_option("DIR", dir_, "The experiment's folder")->required();
    report.add_option("-o,--output", output_, "Where it goes (default: DIR/report.html)")
        ->type_name("FILE");

    CLI::App& rerun = add(app, "rerun", "Run an experiment's best trial again, in the foreground",
                          "rerun tuned_results/svm", [this] { return rerun_trial(dir_, trial_); });
    rerun.add_option("DIR", dir_, "The experiment's folder")->required();
    rerun.add_option("TRIAL", trial_, "The id of another trial to run")
        ->check(CLI::Range(0, INT_MAX).description(""));

    add(app, "ask-tell", "Suggest trials to a program that runs them itself, in JSON lines",
        "ask-tell < requests.jsonl", serve_ask_tell);
  }

  void add_launchers(CLI::App& app) {
    const auto launcher = [&](const char* name, const char* help, int (*act)(const LaunchFlags&)) {
      CLI::App& command = add(app, name, help, std::string(name) + " cluster.yaml",
                              [this, act] { return act(launch_); });
      command.add_option("FILE", launch_.file, "The cluster file, in YAML or JSON")->required();
      command
          .add_option("--timeout", launch_.timeout,
                      "For each step on a host, such as its set-up commands (default: 10m)")
          ->type_name("TIME");
      command.add_flag("--json", launch_.json, "Print JSON");
    };
    launch_.version = version;
    launcher("up", "Start what does not yet run of a cluster", bring_up);
    launcher("down", "Stop a cluster, and keep its users", bring_down);

    CLI::App& slurm = add(app, "slurm", "Run a command on all nodes of this Slurm allocation",
                          "slurm -- tuned run search.yaml --name svm",
                          [this] { return run_in_allocation(words_, node_flags_); });
    slurm.add_option("COMMAND", words_, "A program and its arguments, after --")->required();
    slurm
        .add_option("--node-flag", node_flags_, "For each `tuned node`, as in --node-flag=--gpus=1")
        ->type_name("FLAG")
        ->allow_extra_args(false);
  }

  void add_descriptions(CLI::App& app) {
    const auto printing = [&app](std::string (*render)(const Topic&)) {
      return [&app, render] {
        std::cout << render(topic_of(app));
        return 0;
      };
    };
    add(app, "completion", "Print the completion script, for bash or zsh to source",
        "completion > ~/.tuned-completion", printing(completion_script));
    // For the build and the manual.
    add(app, "man-page", "Print the manual page", "man-page", printing(man_page)).group("");
    add(app, "reference", "Print docs/commands.md", "reference", printing(reference)).group("");
  }

  void add_daemons(CLI::App& app) {
    CLI::App& head = add(app, "head", "Run the head, which is a node too", "head --state ~/cluster",
                         [this] { return run_head(head_); });
    head.add_option("--state", head_.node.state, "Its folder, where it writes the tickets")
        ->type_name("DIR")
        ->required();
    head.add_option("--listen", head_.listen,
                    "Port 0 picks a free one, and keeps it (default: 0.0.0.0:0)")
        ->type_name("HOST:PORT");
    head.add_option("--advertise", head_.advertise,
                    "The address that tickets carry, where others reach it by another")
        ->type_name("HOST[:PORT]");
    head.add_option("--env-hook", head_.env_hook,
                    "Runs before each worker starts, and prints variables for it as JSON")
        ->type_name("PROGRAM");
    head.add_option("--node-timeout", head_.node_timeout,
                    "A node that is silent for so long is lost (default: 30s)")
        ->type_name("TIME");
    head.add_option("--preempt-after", head_.preempt_after,
                    "Others' trials make way for a user who is below their share for so long; "
                    "0 for never (default: 1m)")
        ->type_name("TIME");
    head.add_option("--user-head-memory", head_.user_memory,
                    "The most that the head keeps in memory for one user (default: 1G)")
        ->type_name("SIZE");
    head.add_option("--slurm", head_.slurm,
                    "A cluster file, whose Slurm jobs it submits while work waits")
        ->type_name("FILE");
    add_node_flags(head, head_.node);

    CLI::App& node = add(app, "node", "Run a node", "node --join node.ticket --cpus 8",
                         [this] { return run_node(join_, node_); });
    node.add_option("--join", join_, "The head's node.ticket, or - for standard input")
        ->type_name("TICKET")
        ->required();
    node.add_option("--state", node_.state, "Its folder (default: a temporary one)")
        ->type_name("DIR");
    node.add_option("--head-timeout", node_.head_timeout,
                    "How long its workers go on while the head is out of reach (default: 5m)")
        ->type_name("TIME");
    node.add_flag("--once", node_.once, "Exit where it loses its head, instead of joining afresh");
    add_node_flags(node, node_);
  }

  void add_listings(CLI::App& app) {
    const auto listing = [&](const char* name, const char* help, int (*show)(const ListFlags&)) {
      with_json(add(app, name, help, std::string(name) + " --cluster admin.ticket",
                    [this, show] { return show(list_); }));
    };
    listing("status", "Show the cluster at a glance", show_status);
    listing("nodes", "List the nodes", show_nodes);
    app.get_subcommand("nodes")->add_flag("--private", list_.is_private,
                                          "Without a ticket: the node of a private cluster");
    listing("actors", "List your actors", show_actors);
    listing("groups", "List your placement groups", show_groups);
    with_json(add(app, "jobs", "List your programs, experiments and detached actors",
                  "jobs --trials", [this] { return show_jobs(list_, with_trials_); }))
        .add_flag("--trials", with_trials_, "List their live trials too");

    with_cluster(add(app, "dashboard", "Show the cluster and its experiments in a browser",
                     "dashboard --port 8265", [this] { return serve_dashboard(list_, port_); }))
        .add_option("--port", port_, "On 127.0.0.1 (default: a free one)")
        ->check(CLI::Range(0, UINT16_MAX).description(""));

    CLI::App& env =
        with_json(add(app, "env", "Show the nodes' variables", "env SLOTS CUDA_HOME",
                      [this] { return of_ ? show_layers(list_, *of_) : show_env(list_, names_); }));
    CLI::Option* names =
        env.add_option("NAME", names_, "Variables to show (default: those that nodes declare)");
    env.add_option_function<std::string>(
           "--of", [this](const std::string& id) { of_ = id; },
           "Show which layer gave each variable of this actor or trial")
        ->type_name("ID")
        ->excludes(names);
  }

  void add_work_commands(CLI::App& app) {
    with_json(add(app, "why", "Say what waits, for what, and who holds it", "why 3fa85f64", [this] {
      return show_why(list_, id_);
    })).add_option("ID", id_, "Only what is in this job, experiment, trial, actor or group");

    CLI::App& logs =
        with_cluster(add(app, "logs", "Print what workers have printed", "logs --follow 3fa85f64",
                         [this] { return show_logs(list_, id_, follow_); }));
    logs.add_option("ID", id_, "A job, experiment, trial or actor")->required();
    logs.add_flag("-f,--follow", follow_, "Go on until it has ended");

    with_cluster(add(app, "stop", "Stop work, and free what it holds", "stop 3fa85f64",
                     [this] { return stop(list_, id_); }))
        .add_option("ID", id_, "A job, experiment, trial, actor or group")
        ->required();
  }

  void add_user_commands(CLI::App& user) {
    CLI::App& adding = with_cluster(add(user, "add", "Add a user, and print their ticket",
                                        "user add alice --weight 2 > alice.ticket",
                                        [this] { return add_user(list_, user_, weight_); }));
    adding.add_option("NAME", user_, "Letters, digits and _-.@")->required();
    adding.add_option("--weight", weight_, "Their share, beside others' (default: 1)");
    with_cluster(add(user, "remove", "Remove a user, and end all their work", "user remove alice",
                     [this] { return remove_user(list_, user_); }))
        .add_option("NAME", user_, "The user")
        ->required();
    with_json(add(user, "list", "List the users, and what they hold", "user list",
                  [this] { return show_users(list_); }));
  }

  std::function<int()> chosen_;
  RunFlags run_;
  std::string dir_;
  std::string output_;
  int top_ = usual_top;
  std::optional<int> trial_;
  int port_ = 0;
  LaunchFlags launch_;
  std::vector<std::string> words_;
  std::vector<std::string> node_flags_;
  HeadFlags head_;
  NodeFlags node_;
  ListFlags list_;
  std::string join_;
  std::string id_;
  std::optional<std::string> of_;
  std::vector<std::string> names_;
  std::string user_;
  double weight_ = 1;
  bool with_trials_ = false;
  bool follow_ = false;
};

}  // namespace

int run_command_line(int argc, char** argv) {
  CLI::App app("Tunes programs, and runs and shows clusters.", "tuned");
  app.set_version_flag("--version", version, "Print the version");
  app.footer(example_footer("run search.yaml"));
  app.require_subcommand(0, 1);
  CommandLine line(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Error(ErrorCode::invalid_argument, std::string(error.what()) + ". See --help.");
  }
  if (line.chosen()) return line.chosen()();
  std::cerr << app.help();
  return status_bad_input;
}

}  // namespace tuned::cli
