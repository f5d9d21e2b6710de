#include "runtime/process/launcher/spawner.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <csignal>
#include <deque>
#include <fstream>
#include <iterator>
#include <sstream>

#include "tests/support/process.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::eventually;
using ::testing::HasSubstr;

std::string read_file(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::vector<pid_t> parse_pids(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<pid_t>(stream), {}};
}

bool is_gone(pid_t pid) { return ::kill(pid, 0) != 0; }
bool are_gone(const std::vector<pid_t>& pids) { return std::ranges::all_of(pids, is_gone); }

pid_t parent_of(pid_t pid) {
  const std::string status = read_file("/proc/" + std::to_string(pid) + "/status");
  return std::stoi(status.substr(status.find("PPid:") + 5));
}

struct Worker {
  Spawner::ProcessId id = 0;
  net::Fd control;
  fs::path output;
  std::optional<Exit> exit;

  void tell(std::string_view command) const {
    ::send(control.get(), command.data(), command.size(), MSG_NOSIGNAL);
  }
};

class Spawning : public ::testing::Test {
 protected:
  Worker& start(const Program& program = {PROBE}, const std::string& key = "probe") {
    Worker& worker = workers_.emplace_back();
    std::array<int, 2> ends{};
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), 0);
    worker.control = net::Fd(ends[0]);
    worker.output = folder_ / std::to_string(workers_.size());
    const auto open = [&](const char* suffix) {
      const std::string path = worker.output.string() + suffix;
      return net::Fd(::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
    };
    worker.id =
        spawner_->start({key, std::make_shared<Program>(program), working_folder_, net::Fd(ends[1]),
                         open(""), open(".err"), [&worker](const Exit& exit) {
                           EXPECT_FALSE(worker.exit) << "reported twice";
                           worker.exit = exit;
                         }});
    EXPECT_FALSE(worker.exit);
    return worker;
  }

  bool run_until(const std::function<bool()>& condition) {
    const auto deadline = net::Loop::Clock::now() + testing::patience;
    while (!condition() && net::Loop::Clock::now() < deadline) loop_.run_once(2ms);
    return condition();
  }

  std::string ask(const Worker& worker, std::string_view command) {
    fs::resize_file(worker.output, 0);
    worker.tell(command);
    EXPECT_TRUE(run_until([&] { return read_file(worker.output).ends_with(".\n"); }));
    return read_file(worker.output);
  }

  pid_t server_of(const Worker& worker) { return parse_pids(ask(worker, "pids")).at(1); }

  Exit await(const Worker& worker, std::string_view last_command = {}) {
    if (!last_command.empty()) worker.tell(last_command);
    EXPECT_TRUE(run_until([&] { return worker.exit.has_value(); }));
    return worker.exit.value_or(Exit{.status = -1});
  }

  /// The worker and its three strays.
  std::vector<pid_t> start_strays(const Worker& worker) {
    auto pids = parse_pids(ask(worker, "strays"));
    EXPECT_EQ(pids.size(), 5);
    pids.erase(pids.begin() + 1);
    return pids;
  }

  void expect_clean_start(const Program& program) {
    const std::string facts = ask(start(program), "describe");
    EXPECT_THAT(facts, HasSubstr("folder " + fs::canonical(folder_.path()).string() + "\n"));
    for (const char* fact : {"input /dev/null\n", "own session true\n", "own initializers true\n",
                             "files 0 1 2 3(cloexec)\n", "Name:\tprobe\n",
                             "SigBlk:\t0000000000000000\n", "SigIgn:\t0000000000000000\n"}) {
      EXPECT_THAT(facts, HasSubstr(fact));
    }
  }

  testing::TemporaryFolder folder_;
  fs::path working_folder_ = folder_.path();
  net::Loop loop_;
  std::deque<Worker> workers_;
  std::optional<Spawner> spawner_{std::in_place, loop_, Leftovers()};
};

TEST_F(Spawning, ReportsExitStatusesSignalsAndErrorOutput) {
  EXPECT_EQ(await(start(), "exit 0").status, 0);
  EXPECT_EQ(await(start(), "exit 7").status, 7);
  const Worker& worker = start();
  worker.tell("complain");
  const Exit exit = await(worker, "abort");
  EXPECT_EQ(exit.signal, SIGABRT);
  EXPECT_EQ(exit.start_error, "");
  EXPECT_EQ(read_file(worker.output.string() + ".err"), "a complaint");
}

TEST_F(Spawning, AWorkerStartsLikeAFreshProgramWhateverItsNodeDid) {
  const net::Fd leaked(::open("/dev/null", O_RDONLY));
  std::signal(SIGPIPE, SIG_IGN);
  spawner_.emplace(loop_, Leftovers());
  std::signal(SIGPIPE, SIG_DFL);
  expect_clean_start({PROBE});
  expect_clean_start({PROBE});
}

TEST_F(Spawning, AWorkerSeesItsOwnVariablesAndNotTheLoaders) {
  const Program program{PROBE,
                        {{"LD_LIBRARY_PATH", "/for/the/loader"}, {"LD_BIND_NOW", "1"}},
                        folder_.path(),
                        {{"A", "x=y z"}, {"EMPTY", ""}, {"LD_LIBRARY_PATH", "/its/own"}}};
  EXPECT_EQ(ask(start(program), "variables"), "A=x=y z;EMPTY=;LD_LIBRARY_PATH=/its/own;.\n");
}

TEST_F(Spawning, AProgramThatHasThreadsBeforeTheForkIsExecutedAfresh) {
  const Program program{PROBE, {{"LD_BIND_NOW", "1"}}, {}, {{"EARLY_THREAD", "1"}}};
  const Worker& worker = start(program);
  EXPECT_THAT(ask(worker, "describe"), ::testing::ContainsRegex("Threads:\t2\n"));
  EXPECT_EQ(ask(worker, "variables"), "EARLY_THREAD=1;.\n");
  EXPECT_EQ(await(worker, "exit 3").status, 3);
  expect_clean_start(program);
}

TEST_F(Spawning, WhatAWorkerStartedEndsWithItAndNoSooner) {
  const Worker& leaving = start();
  const Worker& staying = start();
  const auto leaving_pids = start_strays(leaving);
  const auto staying_pids = start_strays(staying);
  await(leaving, "exit 0");
  EXPECT_TRUE(eventually([&] { return are_gone(leaving_pids); }));
  EXPECT_TRUE(std::ranges::none_of(staying_pids, is_gone));

  spawner_->kill(staying.id);
  EXPECT_EQ(await(staying).signal, SIGKILL);
  EXPECT_TRUE(eventually([&] { return are_gone(staying_pids); }));
  spawner_->kill(staying.id);
}

TEST_F(Spawning, HundredsOfStartsAndKillsAtOnceAreAllReported) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  const auto count = static_cast<int>(std::min<rlim_t>(400, files.rlim_max / 5));
  for (int i = 0; i < count; ++i) {
    const Worker& worker = start();
    if (i % 4 == 0) {
      worker.tell("exit " + std::to_string(i / 4));
    } else {
      spawner_->kill(worker.id);
    }
  }
  for (int i = 0; const Worker& worker : workers_) {
    const Exit exit = await(worker);
    ASSERT_EQ(exit.signal, i % 4 == 0 ? 0 : SIGKILL) << i << exit.start_error;
    ASSERT_EQ(exit.status, i % 4 == 0 ? i / 4 : 0) << i;
    ++i;
  }
}

TEST_F(Spawning, AProgramThatCannotStartSaysWhy) {
  const Worker& first = start({PROBE_WITHOUT_LIBRARY}, "no library");
  const Worker& second = start({PROBE_WITHOUT_LIBRARY}, "no library");
  EXPECT_THAT(await(first).start_error, HasSubstr("libprobe_library.so: cannot open"));
  EXPECT_THAT(await(second).start_error, HasSubstr("libprobe_library.so: cannot open"));
  EXPECT_THAT(await(start({folder_ / "gone"}, "gone")).start_error,
              HasSubstr("gone: No such file"));

  std::string foreign = read_file(PROBE_WITHOUT_LIBRARY);
  foreign[18] = 75;  // e_machine: a VAX.
  std::ofstream(folder_ / "foreign") << foreign;
  fs::permissions(folder_ / "foreign", fs::perms::owner_all);
  EXPECT_THAT(await(start({folder_ / "foreign"}, "foreign")).start_error,
              HasSubstr("another architecture"));
}

TEST_F(Spawning, AMissingFolderFailsThatWorkerAlone) {
  const Worker& healthy = start();
  working_folder_ = folder_ / "missing";
  EXPECT_THAT(await(start()).start_error, HasSubstr("missing: No such file"));
  EXPECT_EQ(await(healthy, "exit 4").status, 4);
}

TEST_F(Spawning, ADeadForkServerEndsItsWorkersAndIsReplaced) {
  const Worker& worker = start();
  const Worker& other = start({PROBE}, "other");
  const auto pids = start_strays(worker);
  ::kill(server_of(worker), SIGKILL);
  const Exit exit = await(worker);
  EXPECT_EQ(exit.signal, SIGKILL);
  EXPECT_TRUE(exit.fork_server_died);
  EXPECT_TRUE(eventually([&] { return are_gone(pids); }));
  EXPECT_EQ(await(start(), "exit 5").status, 5);
  EXPECT_EQ(await(other, "exit 6").status, 6);
}

TEST_F(Spawning, ADeadLauncherIsReplaced) {
  const Worker& worker = start();
  ::kill(parent_of(server_of(worker)), SIGKILL);
  EXPECT_EQ(await(worker).signal, SIGKILL);
  EXPECT_EQ(await(start(), "exit 5").status, 5);
}

TEST_F(Spawning, OnlyTheLatestIdleForkServersAreKept) {
  spawner_.emplace(loop_, Leftovers(), IdleLimits{.count = 2, .time = 1h});
  const pid_t busy = server_of(start({PROBE}, "busy"));
  std::vector<pid_t> servers;
  for (const char* key : {"a", "b", "a", "c"}) {
    const Worker& worker = start({PROBE}, key);
    servers.push_back(server_of(worker));
    await(worker, "exit 0");
  }
  EXPECT_EQ(servers[0], servers[2]);
  EXPECT_TRUE(run_until([&] { return is_gone(servers[1]); }));
  EXPECT_FALSE(is_gone(servers[0]) || is_gone(servers[3]) || is_gone(busy));
}

TEST_F(Spawning, AnIdleForkServerEndsInTime) {
  spawner_.emplace(loop_, Leftovers(), IdleLimits{.time = 20ms});
  const Worker& worker = start();
  const pid_t server = server_of(worker);
  await(worker, "exit 0");
  EXPECT_TRUE(run_until([&] { return is_gone(server); }));
  EXPECT_EQ(await(start(), "exit 5").status, 5);
}

TEST_F(Spawning, NothingIsLeftOnceItIsDestroyed) {
  fs::create_directories(folder_ / "disposable/locked");
  std::ofstream(folder_ / "disposable/locked/file") << "text";
  fs::permissions(folder_ / "disposable/locked", fs::perms::none);
  fs::create_directory_symlink(folder_.path(), folder_ / "disposable/link");
  spawner_.emplace(loop_, Leftovers{.folders = {folder_ / "disposable"}});
  const Worker& worker = start();
  auto pids = start_strays(worker);
  pids.push_back(server_of(worker));
  pids.push_back(parent_of(pids.back()));

  spawner_.reset();
  EXPECT_TRUE(are_gone(pids));
  EXPECT_FALSE(fs::exists(folder_ / "disposable"));
  EXPECT_TRUE(fs::exists(worker.output));
  loop_.run_once(0ms);
  EXPECT_FALSE(worker.exit);
}

TEST(Launcher, CleansUpAfterAKilledNodeWhoseForkLivesOn) {
  const testing::TemporaryFolder folder;
  fs::create_directory(folder / "disposable");
  testing::Process node({PROBE, folder / "disposable"});
  ASSERT_TRUE(eventually([&] { return node.out().ends_with(".\n"); })) << node.err();
  const auto pids = parse_pids(node.out());
  const pid_t fork = parse_pids(node.err()).at(0);
  EXPECT_EQ(pids.size(), 5);

  node.signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return are_gone(pids) && !fs::exists(folder / "disposable"); }));
  EXPECT_EQ(::kill(fork, SIGKILL), 0);
}

TEST(Entry, AFlagAloneDoesNotMakeAProgramAWorker) {
  EXPECT_EQ(testing::run({PROBE, "--tuned-fork-server", "0"}).status, 2);
}

}  // namespace
}  // namespace tuned::runtime
