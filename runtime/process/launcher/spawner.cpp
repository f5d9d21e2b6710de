#include "runtime/process/launcher/spawner.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <optional>
#include <set>
#include <system_error>
#include <unordered_map>
#include <vector>

#include "net/system_limits.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/process/launcher/launcher_process.hpp"
#include "runtime/process/launcher/memory_watch.hpp"
#include "runtime/process/launcher/order_queue.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;
using Clock = net::Loop::Clock;
using ServerId = std::uint64_t;

constexpr std::size_t max_loader_error_bytes = 4096;

Exit never_started(std::string reason) { return {.start_error = std::move(reason)}; }

Exit at_bound(std::uint64_t max_processes) {
  return {
      .start_error = "its user has reached their bound of " + std::to_string(max_processes) +
                     " processes and threads there. The admin can raise that node's `ulimit -u`.",
      .is_at_bound = true};
}

std::string describe_error(int error) {
  return std::generic_category().message(error) + net::name_limit(error);
}

Exit from_status(int status) {
  if (WIFSIGNALED(status)) return {.signal = WTERMSIG(status)};
  return {.status = WEXITSTATUS(status)};
}

std::string loader_error(int file, const Exit& exit) {
  std::string text(max_loader_error_bytes, '\0');
  text.resize(static_cast<std::size_t>(std::max(0L, ::pread(file, text.data(), text.size(), 0))));
  text.erase(text.find_last_not_of('\n') + 1);
  if (!text.empty()) return text;
  return "the program ended while it was being loaded, " +
         (exit.signal != 0 ? "by signal " + std::to_string(exit.signal)
                           : "with status " + std::to_string(exit.status));
}

net::Fd or_null_device(net::Fd fd) {
  return fd ? std::move(fd) : own_result(::open("/dev/null", O_RDWR | O_CLOEXEC));
}

}  // namespace

struct Spawner::State {
  State(net::Loop& loop, Leftovers leftovers, IdleLimits idle)
      : loop_(loop), leftovers_(std::move(leftovers)), idle_(idle) {
    launcher();
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    loop_.cancel(idle_timer_);
    if (launcher_) return;
    for (const fs::path& folder : leftovers_.folders) remove_tree(AT_FDCWD, folder.c_str());
  }

  ProcessId start(Request request) {
    const ProcessId id = ++last_id_;
    try {
      OrderQueue::Order order{
          {Packet::Kind::start, request.memory_bytes > 0 || request.program->confinement ? 1 : 0,
           id},
          fs::absolute(request.folder),
          {or_null_device(std::move(request.control)), or_null_device(std::move(request.output)),
           or_null_device(std::move(request.errors))}};
      Server& server = server_for(request);
      server.processes.insert(id);
      processes_[id] = {server.id, order.text, std::move(request.on_exit), request.memory_bytes};
      server.queue->send(std::move(order));
    } catch (const std::system_error& error) {
      report(std::move(request.on_exit),
             never_started("cannot start a process: " + describe_error(error.code().value())));
    } catch (const std::runtime_error& error) {
      report(std::move(request.on_exit),
             never_started(std::string("cannot start a process: ") + error.what()));
    }
    return id;
  }

  std::optional<pid_t> id_on_host(ProcessId id) {
    // Reads the fork server's socket first: the process's `started` packet may still be unread.
    if (processes_.contains(id)) on_server_readable(processes_.at(id).server);
    return processes_.contains(id) ? processes_.at(id).pid : std::nullopt;
  }

  void kill(ProcessId id) {
    const auto found = processes_.find(id);
    if (found == processes_.end() || std::exchange(found->second.killed, true)) return;
    servers_.at(found->second.server).queue->send({{Packet::Kind::kill, 0, id}});
  }

  void kill_all_of(const std::string& user) {
    for (const auto& [id, server] : servers_) {
      if (server.user != user) continue;
      stop_using(server);
      if (launcher_) launcher_->kill_fork_server(id);
    }
  }

 private:
  struct Server {
    ServerId id = 0;
    std::string key;
    std::string user;
    std::uint64_t max_processes = 0;
    std::unique_ptr<OrderQueue> queue;
    net::Fd loader_errors;  ///< Empty once it is ready.
    std::set<ProcessId> processes;
    Clock::time_point idle_since;
  };
  struct Process {
    ServerId server = 0;
    std::string folder;
    std::function<void(const Exit&)> on_exit;
    std::uint64_t memory_bytes = 0;
    bool killed = false;
    std::optional<MemoryExcess> excess{};
    std::optional<pid_t> pid{};
  };

  LauncherProcess& launcher() {
    if (launcher_) return *launcher_;
    return launcher_.emplace(loop_, leftovers_, [this] { on_launcher_readable(); });
  }

  Server& server_for(const Request& request) {
    if (const auto found = by_key_.find(request.program_key); found != by_key_.end()) {
      return servers_.at(found->second);
    }
    const ServerId id = ++last_id_;
    auto queue = std::make_unique<OrderQueue>(loop_, [this, id] { on_server_readable(id); });
    net::Fd errors = launcher().start_fork_server(id, *request.program, queue->take_other_end());
    by_key_[request.program_key] = id;
    return servers_[id] = {id,
                           request.program_key,
                           request.program->user,
                           request.program->max_processes,
                           std::move(queue),
                           std::move(errors)};
  }

  void on_launcher_readable() {
    const auto reports = launcher().take_reports();
    for (const Packet& packet : reports.packets) on_server_end(packet);
    if (!reports.closed) return;
    // Somebody killed the launcher, and its fork servers die with it.
    launcher_.reset();
    while (!servers_.empty())
      on_server_end({Packet::Kind::exited, SIGKILL, servers_.begin()->first});
  }

  void on_server_readable(ServerId id) {
    Server& server = servers_.at(id);
    if (!read_reports(server)) {
      // Its workers wait for the launcher to say how it ended; new ones get a new server.
      stop_using(server);
      if (launcher_ && !server.loader_errors) launcher_->kill_fork_server(id);
    }
    if (server.processes.empty()) end_idle_servers();
  }

  /// False where it has hung up.
  bool read_reports(Server& server) {
    const auto reports = server.queue->take_reports();
    for (const Packet& packet : reports.packets) {
      if (packet.kind == Packet::Kind::ready) server.loader_errors = {};
      if (!server.processes.contains(packet.id)) continue;
      if (packet.kind == Packet::Kind::started) {
        // Once, since a fork server is a user's program.
        if (!std::exchange(processes_.at(packet.id).pid, packet.value))
          watch_memory(packet.id, packet.value);
      } else if (packet.kind == Packet::Kind::exited) {
        finish(server, packet.id, from_status(packet.value));
      } else if (packet.kind == Packet::Kind::not_started && packet.value == EAGAIN &&
                 server.max_processes > 0) {
        finish(server, packet.id, at_bound(server.max_processes));
      } else if (packet.kind == Packet::Kind::not_started) {
        finish(server, packet.id,
               never_started("cannot start a process in " + processes_.at(packet.id).folder + ": " +
                             describe_error(packet.value)));
      }
    }
    return !reports.closed;
  }

  void watch_memory(ProcessId id, pid_t pid) {
    const std::uint64_t limit_bytes = processes_.at(id).memory_bytes;
    if (limit_bytes == 0) return;
    if (!memory_) {
      memory_.emplace([this, alive = std::weak_ptr(alive_)](ProcessId which, std::uint64_t used) {
        loop_.post([this, alive, which, used] {
          if (!alive.expired()) on_excess(which, used);
        });
      });
    }
    memory_->add(id, pid, limit_bytes);
  }

  void on_excess(ProcessId id, std::uint64_t used_bytes) {
    const auto found = processes_.find(id);
    if (found == processes_.end() || found->second.killed) return;
    found->second.excess = {used_bytes, found->second.memory_bytes};
    kill(id);
  }

  void on_server_end(const Packet& end) {
    const auto found = servers_.find(end.id);
    if (found == servers_.end()) return;
    Server& server = found->second;
    read_reports(server);
    Exit exit{.signal = SIGKILL, .fork_server_died = true};
    if (end.kind == Packet::Kind::not_started) {
      exit = never_started("cannot start a process: " + describe_error(end.value));
    } else if (server.loader_errors) {
      exit = never_started(loader_error(server.loader_errors.get(), from_status(end.value)));
      exit.is_from_loader = true;
    }
    while (!server.processes.empty()) finish(server, *server.processes.begin(), exit);
    remove(server);
  }

  void finish(Server& server, ProcessId id, Exit exit) {
    server.processes.erase(id);
    server.idle_since = Clock::now();
    Process process = std::move(processes_.extract(id).mapped());
    if (memory_ && process.memory_bytes > 0) memory_->remove(id);
    if (exit.signal == SIGKILL) exit.excess = process.excess;
    report(std::move(process.on_exit), std::move(exit));
  }

  /// From the loop, so that the callback may do anything to the Spawner.
  void report(std::function<void(const Exit&)> on_exit, Exit exit) {
    loop_.post(
        [alive = std::weak_ptr(alive_), on_exit = std::move(on_exit), exit = std::move(exit)] {
          if (!alive.expired() && on_exit) on_exit(exit);
        });
  }

  void end_idle_servers() {
    std::vector<Server*> idle;
    for (auto& [id, server] : servers_) {
      if (server.processes.empty()) idle.push_back(&server);
    }
    std::ranges::sort(idle, std::greater(), &Server::idle_since);
    const auto now = Clock::now();
    while (!idle.empty() &&
           (idle.size() > idle_.count || idle.back()->idle_since + idle_.time <= now)) {
      remove(*idle.back());
      idle.pop_back();
    }
    if (idle.empty() || idle_timer_ != 0) return;
    idle_timer_ = loop_.after(idle.back()->idle_since + idle_.time - now, [this] {
      idle_timer_ = 0;
      end_idle_servers();
    });
  }

  void stop_using(const Server& server) {
    const auto found = by_key_.find(server.key);
    if (found != by_key_.end() && found->second == server.id) by_key_.erase(found);
  }

  void remove(Server& server) {
    stop_using(server);
    server.queue->hang_up();
    if (launcher_) launcher_->kill_fork_server(server.id);  // It may ignore the hang-up.
    servers_.erase(ServerId{server.id});
  }

  net::Loop& loop_;
  Leftovers leftovers_;
  IdleLimits idle_;
  std::optional<LauncherProcess> launcher_;
  std::map<ServerId, Server> servers_;
  std::unordered_map<std::string, ServerId> by_key_;
  std::unordered_map<ProcessId, Process> processes_;
  std::uint64_t last_id_ = 0;
  net::Loop::TimerId idle_timer_ = 0;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  std::optional<MemoryWatch> memory_;  ///< Only once a process has had a limit.
};

Spawner::Spawner(net::Loop& loop, Leftovers leftovers, IdleLimits idle)
    : state_(std::make_unique<State>(loop, std::move(leftovers), idle)) {}

Spawner::~Spawner() = default;

Spawner::ProcessId Spawner::start(Request request) { return state_->start(std::move(request)); }

std::optional<pid_t> Spawner::id_on_host(ProcessId process) { return state_->id_on_host(process); }

void Spawner::kill(ProcessId process) { state_->kill(process); }

void Spawner::kill_all_of(const std::string& user) { state_->kill_all_of(user); }

}  // namespace tuned::runtime
