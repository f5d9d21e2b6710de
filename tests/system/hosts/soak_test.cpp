// Fifty experiments of five users at once, while some are killed. programs/tenant.cpp is each.
#include "tests/system/hosts/programs/soak.hpp"

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "tests/support/sanitizers.hpp"
#include "tests/system/hosts/on_hosts.hpp"
#include "tests/system/hosts/processes.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int experiments = 50;
constexpr std::array users{"alice", "bob", "carol", "dave", "erin"};
constexpr int cpus_of_a_node = 6;  // Together more than the stalled trials can hold.
constexpr int status_when_stopped = 3;
/// Hundreds of processes start, and under the sanitizers each loads a library of 20 times the size.
constexpr int slowness = is_sanitized ? 3 : 1;

enum class Blow { none, kill_program, stop_job, stop_experiment, kill_a_worker };

struct Tenant {
  int number = 0;
  Blow blow = Blow::none;
  int after_trials = 0;   ///< When the blow falls.
  int doomed_trial = -1;  ///< Its first worker dies at that iteration.
  int doomed_iteration = 0;
  Process* program = nullptr;

  [[nodiscard]] const char* user() const {
    return users.at(static_cast<std::size_t>(number) % users.size());
  }
  [[nodiscard]] fs::path folder() const { return "tenant_" + std::to_string(number); }
  [[nodiscard]] fs::path results() const { return folder() / "tuned_results/search"; }
  [[nodiscard]] bool is_to_end() const { return blow != Blow::none && blow != Blow::kill_a_worker; }
};

/// `--gtest_random_seed=N` gives another plan.
std::vector<Tenant> plan(std::mt19937& random) {
  const auto below = [&random](int bound) {
    return std::uniform_int_distribution(0, bound - 1)(random);
  };
  std::vector<Blow> blows(experiments, Blow::none);
  auto next = std::fill_n(blows.begin(), 8, Blow::kill_program);
  next = std::fill_n(next, 3, Blow::stop_job);
  next = std::fill_n(next, 3, Blow::stop_experiment);
  std::fill_n(next, 10, Blow::kill_a_worker);
  std::ranges::shuffle(blows, random);
  std::vector<Tenant> tenants;
  for (const Blow blow : blows) {
    Tenant& tenant = tenants.emplace_back();
    tenant.number = static_cast<int>(tenants.size());
    tenant.blow = blow;
    tenant.after_trials = 1 + below(soak::trials - 1);
    if (below(3) == 0) tenant.doomed_trial = below(soak::trials - 1);
    tenant.doomed_iteration = 1 + below(soak::iterations);
  }
  return tenants;
}

class Soak : public ::testing::Test {
 protected:
  void SetUp() override {
    const std::string reason = why_no_hosts();
    if (reason.empty()) {
      network_.emplace();
    } else {
      std::cout << "On loopback, since " << reason << '\n';
    }
    desk_ = &add_host("desk");
    hosts_ = {&add_host("head"), &add_host("open"), &add_host("rooted"), &add_host("closed")};
    cluster_.emplace(*desk_, *hosts_[0]);
    for (Host* node : std::span(hosts_).subspan(1)) {
      cluster_->add_node(*node, {.cpus = cpus_of_a_node});
    }
    for (const char* user : users) cluster_->add_user(user);
    program_ = install_program(*desk_, "tenant");
  }

  void start(Tenant& tenant) {
    tenant.program = &cluster_->start(
        tenant.user(),
        {program_, std::to_string(tenant.number), std::to_string(tenant.doomed_trial),
         std::to_string(tenant.doomed_iteration)},
        {.env = {{"STALL", tenant.is_to_end() ? "1" : "0"}}, .cwd = tenant.folder()});
  }

  /// A program that was ended is started again at once, to continue its experiment by name.
  void strike(Tenant& tenant) {
    const Blow blow = std::exchange(tenant.blow, Blow::none);
    if (blow == Blow::kill_a_worker) return kill_a_trials_worker();
    if (blow == Blow::kill_program) {
      tenant.program->signal(SIGKILL);
      EXPECT_EQ(tenant.program->wait(), 128 + SIGKILL);
    } else {
      const std::string id = experiment_of(tenant).at(blow == Blow::stop_job ? "parent" : "id");
      const Finished stopped = cluster_->command(tenant.user(), {"stop", id});
      EXPECT_EQ(stopped.status, 0) << stopped.err;
      EXPECT_EQ(tenant.program->wait(), status_when_stopped) << tenant.program->err();
      EXPECT_THAT(tenant.program->err(), HasSubstr(std::string("stopped by ") + tenant.user()));
    }
    start(tenant);
  }

  void expect_own_results(const Tenant& tenant) {
    const fs::path trials = tenant.results() / "trials";
    EXPECT_EQ(std::distance(fs::directory_iterator(desk_->outside(trials)), {}), soak::trials);
    const std::string data = soak::data_of(tenant.number);
    for (int id = 0; id < soak::trials; ++id) {
      const fs::path trial = trials / ("00000" + std::to_string(id));
      SCOPED_TRACE(trial);
      const std::string last = soak::mark(data, id, soak::iterations);
      EXPECT_EQ(desk_->read(trial / "checkpoint_000003/mark"), last);
      EXPECT_EQ(desk_->read(trial / "output"), last);
      std::istringstream log(desk_->read(trial / "stdout.log"));
      EXPECT_THAT(log.str(), HasSubstr(last));
      for (std::string line; std::getline(log, line);) {
        EXPECT_THAT(line, ::testing::StartsWith(last.substr(0, last.rfind('/'))));
      }
      int iteration = 0;
      std::istringstream rows(desk_->read(trial / "result.json"));
      for (std::string line; std::getline(rows, line);) {
        const json row = json::parse(line);
        EXPECT_EQ(row.at("training_iteration"), ++iteration);
        EXPECT_EQ(row.at("config").at("number"), tenant.number);
        EXPECT_EQ(row.at("loss"), 0) << "the trial saw what was not its own";
      }
      EXPECT_EQ(iteration, soak::iterations);
    }
  }

  Host& desk() { return *desk_; }
  HostCluster& cluster() { return *cluster_; }
  std::mt19937& random() { return random_; }

 private:
  Host& add_host(const std::string& name) {
    if (!network_) return stand_ins_.emplace_back(name);
    if (name == "closed") return network_->add_closed(name);
    return name == "rooted" ? network_->add(name, root_user) : network_->add(name);
  }

  json experiment_of(const Tenant& tenant) {
    for (const json& job : cluster_->listing(tenant.user(), {"jobs"})) {
      if (job.at("place").get<std::string>().ends_with(tenant.results().string())) return job;
    }
    throw std::runtime_error("`tuned jobs` does not list " + tenant.results().string());
  }

  /// Anybody's, at whatever it is doing.
  void kill_a_trials_worker() {
    std::vector<ProcessRow> found = cluster_->workers();
    std::erase_if(found, [](const ProcessRow& worker) {
      return worker.cwd.find("/trial-") == std::string::npos;
    });
    if (!found.empty()) ::kill(found[random_() % found.size()].pid, SIGKILL);
  }

  std::mt19937 random_{static_cast<std::uint32_t>(GTEST_FLAG_GET(random_seed))};
  std::optional<Network> network_;
  std::list<Host> stand_ins_;
  Host* desk_ = nullptr;
  std::vector<Host*> hosts_;  ///< Those with daemons, the head's first.
  std::optional<HostCluster> cluster_;
  std::string program_;
};

TEST_F(Soak, FiftyExperimentsOfFiveUsersKeepTheirOwnWhileSomeAreKilled) {
  std::vector<Tenant> tenants = plan(random());
  for (Tenant& tenant : tenants) {
    ASSERT_EQ(desk().run({"mkdir", tenant.folder()}).status, 0);
    start(tenant);
  }
  for (const Tenant& tenant : tenants) {
    ASSERT_TRUE(
        eventually([&] { return tenant.program->out() == "ready\n"; }, 2 * slowness * patience))
        << tenant.program->out() << tenant.program->err();
  }
  // What must be gone at the end can be seen now.
  EXPECT_EQ(cluster().listing("admin", {"actors"}).size(), experiments);
  EXPECT_EQ(cluster().listing("admin", {"groups"}).size(), experiments);
  EXPECT_EQ(cluster().listing("admin", {"jobs"}).size(), experiments);
  EXPECT_EQ(cluster().workers().size(), experiments);
  desk().write("go", "");

  const auto all_have_ended = [&] {
    bool any_runs = false;
    for (Tenant& tenant : tenants) {
      const auto synced = std::ranges::count(tenant.program->out(), '.');
      if (tenant.blow != Blow::none && synced >= tenant.after_trials) strike(tenant);
      any_runs = tenant.program->running() || any_runs;
    }
    return !any_runs;
  };
  ASSERT_TRUE(eventually(all_have_ended, 6 * slowness * patience))
      << cluster().command("admin", {"jobs", "--trials"}).out
      << cluster().command("admin", {"why"}).out;

  for (const Tenant& tenant : tenants) {
    SCOPED_TRACE(tenant.folder());
    EXPECT_EQ(tenant.blow, Blow::none) << "it ended before its blow fell";
    expect_ok(*tenant.program);
    expect_own_results(tenant);
  }
  std::vector<std::string> left;
  static_cast<void>(eventually([&] { return (left = cluster().leftovers()).empty(); }));
  EXPECT_THAT(left, IsEmpty());
}

}  // namespace
}  // namespace tuned::testing
