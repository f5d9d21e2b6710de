#include "tests/system/simulation/story.hpp"

#include <algorithm>
#include <array>
#include <list>

#include "tests/system/simulation/giver.hpp"
#include "tests/system/simulation/keeper.hpp"
#include "tests/system/simulation/node.hpp"
#include "tests/system/simulation/saver.hpp"
#include "tests/system/simulation/search.hpp"
#include "tests/system/simulation/tenant.hpp"

namespace tuned::simulation {
namespace {

using runtime::Amounts;

constexpr int seconds_of_faults = 15;
constexpr int seconds_to_calm_down = 12;
constexpr int seconds_to_finish = 300;
constexpr int seconds_to_clean_up = 30;

/// The first five lose no work, and only the last may make the head forget.
enum class Fault {
  head_killed,
  node_drained,
  delay,
  program_reset,
  tenant_killed,
  worker_killed,
  node_killed,
  node_cut,
  node_reset,
  program_cut,
  search_killed,
  power_cut
};
constexpr std::array fault_names{"head killed",   "node drained",  "delay",         "program reset",
                                 "tenant killed", "worker killed", "node killed",   "node cut",
                                 "node reset",    "program cut",   "search killed", "power cut"};

class Story {
 public:
  Story(std::uint64_t seed, Tally& tally) : world_(seed, tally) {
    constexpr std::array fault_sets{5, 11, 11, 12};
    kinds_of_faults_ = fault_sets.at(world_.index(fault_sets.size()));
    const bool is_gentle = kinds_of_faults_ == fault_sets.front();
    machines_.push_back({"head", {.cpus = is_gentle ? 0 : world_.below(2) * Amounts::one}});
    for (int nodes = 2 + world_.below(3); nodes > 0; --nodes) {
      const Amounts total{.cpus = (1 + world_.below(3)) * Amounts::one,
                          .gpus = (nodes == 1 ? 2 : world_.below(2)) * Amounts::one};
      machines_.push_back({"node-" + std::to_string(nodes), total});
    }
    start_head();
    for (const std::string user : {"first", "second"}) {
      proto::ToHead message;
      message.mutable_add_user()->set_name(user);
      message.mutable_add_user()->set_weight(1 + world_.below(2));
      message.mutable_add_user()->set_public_key(world_.new_id());
      world_.ask("admin", message);
      add_search(user);
      desks_.push_back({.user = user, .starts_in = world_.below(4 * rounds_a_second)});
    }
    if (world_.one_in(2)) add_search("first");
    desks_.push_back(
        {.user = "first", .starts_in = world_.below(8 * rounds_a_second), .gives = true});
    if (world_.one_in(4)) {
      const int calm = (seconds_of_faults + seconds_to_calm_down) * rounds_a_second;
      desks_.push_back({.user = "second", .starts_in = calm, .gives = true, .is_calm = true});
    }
  }

  std::uint64_t run() {
    for (int second = 0; second < seconds_of_faults; ++second) pass_second(true);
    const auto is_done = [this] { return std::ranges::all_of(desks_, &SearcherDriver::is_done); };
    for (int second = 0; second < seconds_to_finish && !is_done(); ++second) pass_second(false);
    if (!is_done()) require(false, "all work ends, and every request is answered", what_waits());
    for (const Folder& folder : folders_) folder.check(world_.may_lose_work());
    for (int second = 0; second < seconds_to_clean_up && !is_clean(); ++second) pass_second(false);
    require(is_clean(), "nothing outlives its owner");
    return world_.trace();
  }

 private:
  struct Machine {
    std::string name;
    Amounts total;
    std::unique_ptr<Node> node{};
    int starts_in = 0;
  };
  struct SearcherDriver {
    std::string user;
    Folder* folder = nullptr;  ///< Null for a tenant or a giver.
    int starts_in = 0;
    bool gives = false;
    bool is_calm = false;
    std::unique_ptr<Program> program{};
    bool is_done = false;
  };

  void add_search(const std::string& user) {
    Folder& folder = folders_.emplace_back();
    folder.setup = {.num_trials = 3 + world_.below(5),
                    .max_iterations = 3 + world_.below(7),
                    .max_concurrent_trials = world_.below(5)};
    folder.has_scheduler = world_.one_in(4);
    folder.bundles.push_back({.cpus = Amounts::one, .gpus = world_.one_in(4) ? Amounts::one : 0});
    if (world_.one_in(3)) folder.bundles.push_back({.cpus = Amounts::one});
    desks_.push_back(
        {.user = user, .folder = &folder, .starts_in = world_.below(3 * rounds_a_second)});
  }

  void start_head() {
    world_.start_head();
    Machine& own = machines_.front();
    own.node = std::make_unique<Node>(world_, own.name, own.total, true);
    while (!own.node->has_joined()) own.node->on_round();
  }

  void pass_second(bool has_faults) {
    for (int round = 0; round < rounds_a_second; ++round) {
      if (has_faults && world_.one_in(rounds_a_second)) strike();
      if (!world_.has_head() && --machines_.front().starts_in <= 0) start_head();
      world_.on_round();
      for (Machine& machine : machines_) run(machine);
      for (Keeper* keeper : keepers()) keeper->on_round();
      run_savers();
      for (SearcherDriver& driver : desks_) run(driver);
    }
    world_.on_second();
    for (const Machine& machine : machines_) {
      if (machine.node) machine.node->on_second();
    }
    for (const SearcherDriver& driver : desks_) {
      if (driver.program) driver.program->on_second();
    }
  }

  void run(Machine& machine) {
    if (machine.node) machine.node->on_round();
    if (machine.node && machine.node->has_ended()) stop(machine, 2);
    if (machine.node || machine.name == "head" || --machine.starts_in > 0) return;
    machine.node = std::make_unique<Node>(world_, machine.name, machine.total, false);
  }

  void run_savers() {
    for (const auto& [id, worker] : world_.workers()) {
      if (worker.saver && !worker.saver->has_ended()) worker.saver->on_round();
    }
  }

  [[nodiscard]] std::vector<Keeper*> keepers() {
    std::vector<Keeper*> running;
    for (const auto& [id, worker] : world_.workers()) {
      if (worker.keeper && !worker.keeper->has_ended()) running.push_back(worker.keeper.get());
    }
    return running;
  }

  void stop(Machine& machine, int longest_s) {
    machine.node.reset();
    machine.starts_in = world_.below(longest_s * rounds_a_second);
  }

  void run(SearcherDriver& driver) {
    if (driver.program) driver.program->on_round();
    if (driver.program && driver.program->has_ended()) {
      driver.is_done = driver.program->is_done();
      driver.program.reset();
    }
    if (driver.program || driver.is_done || --driver.starts_in > 0) return;
    if (driver.folder != nullptr) {
      driver.program = std::make_unique<Search>(world_, driver.user, *driver.folder);
    } else if (driver.gives) {
      driver.program = std::make_unique<Giver>(world_, driver.user, driver.is_calm);
    } else {
      driver.program = std::make_unique<Tenant>(world_, driver.user, 10 + world_.below(40));
    }
  }

  void strike() {
    const auto fault = static_cast<Fault>(world_.below(kinds_of_faults_));
    world_.count(std::string("fault: ") + fault_names.at(static_cast<std::size_t>(fault)));
    if (fault > Fault::tenant_killed) world_.excuse_lost_work();
    if (fault == Fault::head_killed || fault == Fault::power_cut) {
      if (!world_.has_head()) return;
      world_.kill_head(fault == Fault::power_cut);
      if (machines_.front().total.cpus > 0) world_.excuse_lost_work();
      return stop(machines_.front(), 3);
    }
    Machine& machine = machines_.at(1 + world_.index(machines_.size() - 1));
    if (machine.node) strike(fault, machine);
    SearcherDriver& driver = desks_.at(world_.index(desks_.size()));
    if (driver.program) strike(fault, driver);
    const std::vector<Keeper*> running = keepers();
    if (running.empty()) return;
    Keeper& keeper = *running.at(world_.index(running.size()));
    if (fault == Fault::delay) keeper.cut(world_.below(rounds_a_second / 2));
    if (fault == Fault::program_reset) keeper.reset();
  }

  void strike(Fault fault, Machine& machine) {
    if (fault == Fault::node_drained) machine.node->drain();
    if (fault == Fault::delay) machine.node->cut(world_.below(rounds_a_second / 2));
    if (fault == Fault::worker_killed) machine.node->crash_a_worker();
    if (fault == Fault::node_cut) machine.node->cut(world_.below(8 * rounds_a_second));
    if (fault == Fault::node_reset) {
      // The head gives a draining node up at once, while its workers still hold objects.
      if (machine.node->is_draining()) world_.excuse_lost_objects();
      machine.node->reset();
    }
    if (fault == Fault::node_killed) stop(machine, 12);
  }

  void strike(Fault fault, SearcherDriver& driver) {
    if (fault == Fault::delay) driver.program->cut(world_.below(rounds_a_second / 2));
    if (fault == Fault::program_reset) driver.program->reset();
    if (fault == Fault::program_cut) driver.program->cut(world_.below(14 * rounds_a_second));
    if (fault == (driver.folder != nullptr ? Fault::search_killed : Fault::tenant_killed)) {
      driver.program.reset();
      driver.starts_in = world_.below(2 * rounds_a_second);
    }
  }

  [[nodiscard]] std::string what_waits() {
    std::string text;
    for (const SearcherDriver& driver : desks_) {
      if (!driver.is_done)
        text += driver.user + (driver.folder != nullptr ? "'s search. " : "'s tenant. ");
    }
    proto::ToHead message;
    message.set_why("");
    const proto::Reply reply = world_.ask("admin", message);
    for (const proto::WaitRow& row : reply.waits()) {
      text += "A " + row.kind() + " of " + row.user() + ": " + row.reason() + ". ";
    }
    return text;
  }

  /// Detached actors are meant to outlive their programs, so it first stops those.
  [[nodiscard]] bool is_clean() {
    if (!world_.has_head()) return false;
    proto::ToHead message;
    message.mutable_list_actors()->set_all_users(true);
    const proto::Reply actors = world_.ask("admin", message);
    for (const proto::ActorRow& actor : actors.actors()) {
      message.set_stop(actor.id());
      if (actor.detached()) world_.ask("admin", message);
    }
    message.mutable_list_nodes();
    const proto::Reply nodes = world_.ask("admin", message);
    const auto is_free = [](const proto::NodeRow& node) {
      return node.alive() &&
             runtime::from_proto(node.available()) == runtime::from_proto(node.total());
    };
    const auto is_empty = [](const Machine& machine) {
      return machine.node && machine.node->is_empty();
    };
    // Three users, each node, and each but the head's own as a peer.
    return world_.journal().size() == 3 + 2 * machines_.size() - 1 &&
           std::ranges::all_of(nodes.nodes(), is_free) && std::ranges::all_of(machines_, is_empty);
  }

  World world_;
  int kinds_of_faults_ = 0;
  std::list<Folder> folders_;
  std::vector<Machine> machines_;
  std::vector<SearcherDriver> desks_;
};

}  // namespace

std::uint64_t run_story(std::uint64_t seed, Tally& tally) { return Story(seed, tally).run(); }

}  // namespace tuned::simulation
