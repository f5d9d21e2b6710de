#include "runtime/cli/daemon.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <optional>

#include "net/address.hpp"
#include "net/loop.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/process_limits.hpp"
#include "runtime/base/text.hpp"
#include "runtime/node/node_server.hpp"

namespace tuned::cli {

namespace {

/// Refuses a state folder with a person's own subfolders of the names that a node empties.
void refuse_others_folders(const std::filesystem::path& state) {
  if (exists(state / "node.id")) return;
  for (const char* name : {"cache", "code", "pins", "scopes", "user-homes"}) {
    if (!exists(state / name)) continue;
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format("--state: {} has a \"{}\" that no node has made. Give a folder of its own.",
                    state.string(), name));
  }
}

}  // namespace

Daemon::Daemon(const NodeFlags& flags, const std::function<void()>& check)
    : drain_timeout_(parse_seconds("--drain-timeout", flags.drain_timeout)),
      state_(flags.state),
      joins_once_(flags.once) {
  runtime::prepare_process(runtime::needs_of_a_node);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGTERM);
  ::sigaddset(&signals, SIGINT);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  signals_ = net::Fd(::signalfd(-1, &signals, SFD_CLOEXEC));
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // A closed log must not end a cluster.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));  // Nor a limit on the size of its files.
  runtime::log().set_level(spdlog::level::info);
  runtime::log().set_pattern("%Y-%m-%d %T %l: %v");
  if (state_.empty()) return;

  std::error_code error;
  is_new_ = std::filesystem::create_directories(state_, error);
  if (is_new_ && ::geteuid() == 0) {
    // Whatever the umask, users' workers must pass it on the way to their folders.
    std::filesystem::permissions(state_, std::filesystem::perms::others_exec,
                                 std::filesystem::perm_options::add, error);
  }
  if (!error) lock_ = net::Fd(::open(state_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!error && (!lock_ || ::access(state_.c_str(), W_OK) != 0)) {
    error = {errno, std::generic_category()};
  }
  if (error) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("--state: cannot write in {}: {}.", state_.string(), error.message()));
  }
  refuse_others_folders(state_);
  // Some network file systems have no locks, which is no reason to refuse.
  if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error(ErrorCode::already_exists,
                fmt::format("a head or node that is running uses {}. Stop it, or give another "
                            "--state.",
                            state_.string()));
  }
  if (check) check();
  std::filesystem::remove(state_ / "ready", error);
  std::ofstream(state_ / "pid") << ::getpid() << ' ' << net::host_name() << '\n';
}

Daemon::~Daemon() {
  std::error_code ignored;
  if (!state_.empty()) std::filesystem::remove(state_ / "pid", ignored);
  if (is_new_) try_remove_tree(state_);
}

/// The node's id. It is kept in the state folder, so that a restarted node replaces its old entry.
std::string Daemon::identity() const {
  std::string id;
  if (!state_.empty()) std::ifstream(state_ / "node.id") >> id;
  if (is_id(id)) return id;
  id = net::random_id();
  if (!state_.empty()) std::ofstream(state_ / "node.id") << id << '\n';
  return id;
}

int Daemon::await_signal(std::chrono::milliseconds limit) const {
  pollfd waiting{signals_.get(), POLLIN, 0};
  signalfd_siginfo received{};
  if (::poll(&waiting, 1, static_cast<int>(limit.count())) <= 0 ||
      ::read(signals_.get(), &received, sizeof received) <= 0) {
    return 0;
  }
  return static_cast<int>(received.ssi_signo);
}

int Daemon::serve(runtime::NodeOptions options, const std::function<void()>& on_joined) {
  net::Loop loop;
  const auto stop = [&loop] { loop.stop(); };
  std::optional<Error> lost;
  options.on_lost = [&](const Error& error) {
    loop.post([&, error] {
      lost = error;
      loop.stop();
    });
  };
  const runtime::Amounts total = options.total;
  const bool may_rejoin = !options.is_heads && !joins_once_;
  runtime::NodeServer node(std::move(options));
  is_new_ = false;  // The state folder is removed only if the daemon never started.
  has_joined_ = true;
  runtime::log().info("node {} offers {}", node.name(), runtime::describe(total, total));
  if (on_joined) on_joined();
  // Last, since `tuned up` waits for it.
  if (!state_.empty()) std::ofstream(state_ / "ready") << '\n';

  int signal = 0;
  loop.watch(signals_.get(), EPOLLIN, [&](std::uint32_t /*events*/) {
    if (signal != 0) return loop.stop();
    signal = await_signal({});
    if (signal != SIGTERM) return loop.stop();
    runtime::log().info("draining for up to {} s; another signal stops it at once",
                        drain_timeout_.count());
    loop.after(std::chrono::ceil<std::chrono::milliseconds>(drain_timeout_), stop);
    node.drain(stop);
  });
  loop.run();
  if (signal != 0 || !lost) return signal;
  if (!may_rejoin || lost->code() != ErrorCode::unavailable) {
    has_joined_ = false;
    throw Error(*lost);
  }
  runtime::log().warn("{} This node ends its workers, and joins afresh.", lost->what());
  return 0;
}

int Daemon::run_node(runtime::NodeOptions options, const std::function<void()>& on_joined) {
  constexpr std::chrono::milliseconds pause{500};
  options.identity = identity();
  if (!options.admin_only.empty()) runtime::log().warn("this node: {}.", options.admin_only);
  options.is_unwanted = [this] {
    pollfd waiting{signals_.get(), POLLIN, 0};
    return ::poll(&waiting, 1, 0) > 0;
  };
  int signal = 0;
  for (std::string last_failure; signal == 0;) {
    try {
      signal = serve(options, on_joined);
    } catch (const Error& error) {
      if (signal = await_signal({}); signal != 0) break;
      // Retries even a refusal: a head that is killed during the handshake seems to refuse.
      if (!has_joined_) throw;
      if (std::exchange(last_failure, error.what()) != error.what()) {
        runtime::log().warn("{} Trying again.", error.what());
      }
      signal = await_signal(pause);
    }
  }
  runtime::log().info("stopping");
  return signal == SIGINT ? 128 + SIGINT : 0;
}

}  // namespace tuned::cli
