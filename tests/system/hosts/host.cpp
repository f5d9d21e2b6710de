#include "tests/system/hosts/host.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include <csignal>
#include <stdexcept>
#include <system_error>

#include "tests/system/hosts/processes.hpp"
#include "tests/system/hosts/whole_file.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;

constexpr const char* system_path = "/usr/sbin:/usr/bin:/sbin:/bin";

fs::path proc(pid_t pid) { return "/proc/" + std::to_string(pid); }

/// Runs `argv` as the first process of new namespaces. The kernel ends the others with it.
std::vector<std::string> in_new_namespaces(std::vector<std::string> argv) {
  argv.insert(argv.begin(),
              {"unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--kill-child"});
  return argv;
}

/// Passes on none of the test's own variables.
ProcessOptions afresh(ProcessOptions options) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    options.unset.emplace_back(text.substr(0, text.find('=')));
  }
  options.env.try_emplace("PATH", system_path);
  return options;
}

/// While it lives, this thread's children are born in the PID namespace of `pid`. `nsenter --pid`
/// would put a process between the test and its child, which passes on no signal.
class BornBeside {
 public:
  explicit BornBeside(pid_t pid) {
    if (!enter(proc(pid))) throw std::system_error(errno, std::generic_category(), "setns");
  }
  BornBeside(const BornBeside&) = delete;
  BornBeside& operator=(const BornBeside&) = delete;
  ~BornBeside() { enter("/proc/self"); }

 private:
  static bool enter(const fs::path& process) {
    const net::Fd space(::open((process / "ns/pid").c_str(), O_RDONLY | O_CLOEXEC));
    return ::setns(space.get(), CLONE_NEWPID) == 0;
  }
};

void copy_for_all(const fs::path& from, const fs::path& to) {
  if (is_symlink(from)) return copy_symlink(from, to);
  if (is_directory(from)) {
    create_directory(to);
    for (const auto& entry : fs::directory_iterator(from)) {
      copy_for_all(entry.path(), to / entry.path().filename());
    }
  } else {
    copy_file(from, to);
  }
  permissions(to, fs::perms::all & ~(fs::perms::group_write | fs::perms::others_write));
}

}  // namespace

Host::Host(std::string name, std::string address, uid_t user)
    : name_(std::move(name)), address_(std::move(address)), user_(user), home_("/home/" + name_) {
  ::umask(S_IWGRP | S_IWOTH);  // The host's user must be able to enter the folders that root makes.
  const std::string script = SOURCE_FOLDER "/tests/system/hosts/boot.sh";
  Process& unshare = unshare_.emplace(
      in_new_namespaces({"sh", script, name_, std::to_string(user), SOURCE_FOLDER, BUILD_FOLDER}),
      afresh({.env = {{"SANITIZER_REPORTS", REPORTS}}}));
  const auto is_up = [&] { return unshare.out() == "up\n"; };
  if (!eventually([&] { return is_up() || !unshare.running(); }) || !is_up()) {
    throw std::runtime_error("the host " + name_ + " did not come up: " + unshare.err());
  }
  init_ = descendants_of(unshare.pid()).at(0).pid;
}

Host::Host(std::string name)
    : name_(std::move(name)),
      address_("127.0.0.1"),
      user_(::geteuid()),
      stand_in_(std::in_place),
      home_(stand_in_->path()) {
  permissions(home_, fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
}

Host::~Host() { kill(); }

void Host::kill() {
  if (unshare_ && unshare_->running()) ::kill(init_, SIGKILL);
  for (Process& process : processes_) process.signal(SIGKILL);
  // The first process ends last, and only once the test has reaped its own.
  static_cast<void>(eventually([this] {
    bool any_runs = unshare_ && unshare_->running();
    for (Process& process : processes_) any_runs = process.running() || any_runs;
    return !any_runs;
  }));
}

Process& Host::start(std::vector<std::string> argv, ProcessOptions options) {
  return start_as(user_, std::move(argv), std::move(options));
}

Process& Host::start_as(uid_t user, std::vector<std::string> argv, ProcessOptions options) {
  options.env.try_emplace("HOME", home_);
  options.cwd = home_ / options.cwd;
  if (stand_in_) return processes_.emplace_back(std::move(argv), afresh(std::move(options)));

  if (!unshare_->running()) throw std::logic_error("the host " + name_ + " was killed");
  const std::string id = std::to_string(user);
  argv.insert(argv.begin(),
              {"nsenter", "--target=" + std::to_string(init_), "--net", "--mount", "--uts", "--ipc",
               "--setuid=" + id, "--setgid=" + id, "-W", std::exchange(options.cwd, {}), "--"});
  const BornBeside born(init_);
  return processes_.emplace_back(std::move(argv), afresh(std::move(options)));
}

Finished Host::run(std::vector<std::string> argv, ProcessOptions options) {
  Process& process = start(std::move(argv), std::move(options));
  Finished finished{process.wait(), process.out(), process.err()};
  processes_.pop_back();
  return finished;
}

std::string Host::shell(const std::string& script, std::chrono::milliseconds limit) {
  start({"bash", "-eo", "pipefail", "-c", script});
  return output_of(script, limit);
}

std::string Host::as_root(const std::string& script) {
  if (stand_in_) throw std::logic_error("a stand-in is this machine, which a test must not change");
  start_as(root_user, {"sh", "-ec", script}, {});
  return output_of(script, 4 * patience);
}

std::string Host::output_of(const std::string& script, std::chrono::milliseconds limit) {
  Process& process = processes_.back();
  if (!eventually([&] { return !process.running(); }, limit) || process.wait() != 0) {
    throw std::runtime_error("on " + name_ + ": " + script + '\n' + process.out() + process.err());
  }
  std::string output = process.out();
  processes_.pop_back();
  return output;
}

fs::path Host::outside(const fs::path& path) const {
  return stand_in_ ? home_ / path : proc(init_) / "root" / (home_ / path).relative_path();
}

std::string Host::read(const fs::path& path) const { return read_file(outside(path)); }

fs::path Host::write(const fs::path& path, const std::string& bytes) const {
  const fs::path file = outside(path);
  write_file(file, bytes);
  permissions(file, fs::perms::owner_all);
  if (!stand_in_ && ::chown(file.c_str(), user_, user_) != 0) {
    throw std::system_error(errno, std::generic_category(), "chown " + file.string());
  }
  return home_ / path;
}

fs::path Host::install(const fs::path& from, const fs::path& to) const {
  if (stand_in_) return from;
  fs::path there = to.empty() ? from : home_ / to;
  create_directories(outside(there).parent_path());
  copy_for_all(from, outside(there));
  return there;
}

fs::path Host::install_tuned(const fs::path& prefix) const {
  return install(INSTALLED_PREFIX, prefix) / TUNED_IN_PREFIX;
}

std::uint64_t Host::received_bytes() const {
  return std::stoull(read("/sys/class/net/eth0/statistics/rx_bytes"));
}

std::string why_no_hosts() {
  if (::geteuid() != root_user) return "separate hosts need root";
  const Finished tried = run(in_new_namespaces({"sh", "-ec", R"(
      mount -t proc proc /proc
      mount -t sysfs sysfs /sys
      ip link add type bridge
      ip link add type veth
      nft add table ip probe
      setpriv --reuid=2000 true)"}),
                             afresh({}));
  if (tried.status == 0) return {};
  return "separate hosts need namespaces, util-linux, iproute2 and nftables: " + tried.err;
}

}  // namespace tuned::testing
