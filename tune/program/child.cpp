#include "tune/program/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <system_error>

#include "net/system_limits.hpp"
#include "net/thread.hpp"
#include "runtime/base/child/process_tree.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/files/tree.hpp"
#include "runtime/extension/environment.hpp"
#include "tune/storage/files/stamp.hpp"

namespace tuned::program {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::chrono::seconds time_to_obey{2};
/// For a `tee` or the like, which may still have output when the program has ended.
constexpr std::chrono::milliseconds time_to_flush{500};
constexpr std::chrono::milliseconds time_to_halt{50};
constexpr int max_reads_of_a_buffer = 64;
constexpr std::size_t max_halts_kept = 256;
/// /proc counts processor time in ticks of this length.
constexpr std::chrono::milliseconds usage_period{10};

[[noreturn]] void fail(const char* what) { throw net::system_failure(errno, what); }

struct Ends {
  net::Fd ours;
  net::Fd childs;
};

Ends open_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot open a pipe for the command");
  return {net::Fd(ends[0]), net::Fd(ends[1])};
}

/// A socket, on which a write raises no signal when the reader is gone.
Ends open_socket() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail("cannot open a socket for the command");
  }
  return {net::Fd(ends[0]), net::Fd(ends[1])};
}

/// Opens a pseudo-terminal, or a pipe where the host has none.
Ends open_terminal() {
  net::Fd master(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  std::array<char, 64> name{};
  if (!master || ::unlockpt(master.get()) != 0 ||
      ::ptsname_r(master.get(), name.data(), name.size()) != 0) {
    return open_pipe();
  }
  net::Fd slave(::open(name.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  termios settings{};
  if (!slave || ::tcgetattr(slave.get(), &settings) != 0) return open_pipe();
  ::cfmakeraw(&settings);   // So that the log has the bytes that were written.
  settings.c_cc[VMIN] = 0;  // Nobody will type.
  ::tcsetattr(slave.get(), TCSANOW, &settings);
  const winsize size{.ws_row = 50, .ws_col = terminal_columns};
  ::ioctl(slave.get(), TIOCSWINSZ, &size);
  return {std::move(master), std::move(slave)};
}

std::string advice_on(const Child::Start& start, int error) {
  const std::string& program = start.words.front();
  const fs::path file = start.folder / program;
  const bool is_a_path = program.find('/') != std::string::npos;
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) {
    return error != ENOENT ? ""
           : is_a_path     ? " Check the path, and with --dry-run that the file travels."
                           : " Install it on this node, or give its path.";
  }
  if (!is_a_path) return fmt::format(" For the file of that name, write ./{}.", program);
  if (error == EACCES) return fmt::format(" Run: chmod +x {}", program);
  const std::string head = read_part(fs::weakly_canonical(file), 0, 256);
  return head.substr(0, head.find('\n')).ends_with('\r')
             ? " Its lines end in CRLF, so its first names no interpreter. Save it with LF."
             : " The interpreter or loader that it names is missing on this node.";
}

/// Less those without a buffer: its error output, and what it also reads, such as a database.
std::vector<fs::path> files_written_by(pid_t pid, const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::path& link : tuned::entries_of(fmt::format("/proc/{}/fd", pid))) {
    std::error_code closed;
    const fs::path file = fs::read_symlink(link, closed);
    if (closed || link.filename() == "2" || !is_within(file, folder)) continue;
    const std::string info = runtime::process_file(pid, ("fdinfo" / link.filename()).c_str());
    if ((runtime::number_after("flags:", info, 8) & O_ACCMODE) == O_WRONLY) files.push_back(file);
  }
  return files;
}

std::vector<pid_t> commands_processes() {
  std::vector<pid_t> pids = runtime::descendants_of(::getpid());
  std::erase(pids, CommandStarter::get().pid());
  return pids;
}

/// Sends SIGTERM to all that this process has started. One that writes to a file below `folder`,
/// and handles SIGINT but not SIGTERM, gets SIGINT: Python flushes its files only then. Gives the
/// files that are open in processes that handle neither.
std::vector<fs::path> ask_descendants_to_end(const fs::path& folder) {
  std::error_code gone;
  const fs::path real_folder = fs::canonical(folder, gone);
  std::vector<fs::path> at_risk;
  for (const pid_t pid : commands_processes()) {
    const std::string status = runtime::process_file(pid, "status");
    const std::uint64_t caught = runtime::number_after("\nSigCgt:", status, 16);
    const auto handles = [caught](unsigned number) { return (caught >> (number - 1) & 1U) != 0; };
    std::vector<fs::path> files;
    // A shell has no buffers, and after SIGINT it may go on with its script.
    const bool is_a_shell = runtime::process_file(pid, "comm").ends_with("sh\n");
    if (!gone && !handles(SIGTERM) && !is_a_shell) files = files_written_by(pid, real_folder);
    const bool flushes = !files.empty() && handles(SIGINT);
    if (!handles(SIGINT)) at_risk.insert(at_risk.end(), files.begin(), files.end());
    ::kill(pid, flushes ? SIGINT : SIGTERM);
  }
  return at_risk;
}

/// Whether a file is empty or ends where a full buffer of stdio's would.
bool ends_with_a_buffer(const fs::path& file) {
  constexpr off_t buffer_bytes = 4096;
  const auto stamp = tune::detail::Stamp::of(file);
  return stamp && stamp->size % buffer_bytes == 0;
}

}  // namespace

Child::Child(const Start& start) : folder_(start.folder), ended_(::eventfd(0, EFD_CLOEXEC)) {
  if (start.words.empty())
    throw Error(ErrorCode::invalid_argument, "no word of the command is left.");
  if (!ended_) fail("cannot watch the command");
  Ends out = start.has_terminal ? open_terminal() : open_pipe();
  Ends err = open_pipe();
  Ends answers = open_socket();
  Ends talk = open_socket();
  if (start.may_speak) socket_ = MessageSocket(std::move(talk.ours));
  streams_ = {std::move(out.ours), std::move(err.ours)};
  acknowledger_ = std::move(answers.ours);
  for (const net::Fd& stream : streams_) ::fcntl(stream.get(), F_SETFL, O_NONBLOCK);
  CommandStarter::Streams own_ends{net::Fd(::open("/dev/null", O_RDONLY | O_CLOEXEC)),
                                   std::move(out.childs), std::move(err.childs),
                                   std::move(answers.childs), std::move(talk.childs)};
  if (!own_ends.front()) fail("cannot open a stream for the command");
  execute(start, own_ends);
  unread_acknowledgements_ = std::move(own_ends[acknowledgements]);
  watcher_ = net::start_thread("tuned-command", [this] {
    siginfo_t info{};
    ::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOWAIT | __WALL);
    ended_at_ = Clock::now();
    ::eventfd_write(ended_.get(), 1);
  });
}

void Child::execute(const Start& start, const CommandStarter::Streams& own_ends) {
  Variables variables = runtime::current_variables();
  for (const auto& [name, value] : start.variables) variables[name] = value;
  variables["PWD"] = start.folder;
  variables.erase("COLUMNS");  // That is the width of the user's terminal, and would cut lines.
  variables.emplace("PYTHONUNBUFFERED", "1");  // It may write to a pipe of its own.
  if (struct stat status{}; start.may_speak && ::fstat(own_ends[messages].get(), &status) == 0) {
    variables["TUNED_PROTOCOL_FD"] = std::to_string(messages);
    // A launcher may close the descriptor, and yet pass on the variables.
    variables["TUNED_PROTOCOL_INODE"] = std::to_string(status.st_ino);
  }
  Words settings;
  for (const auto& [name, value] : variables) settings.emplace_back(name).append("=").append(value);

  const Clock::time_point before = Clock::now();  // First, since its first call starts a thread.
  const CommandStarter::Started started =
      CommandStarter::get().start(start.words, settings, start.folder, own_ends);
  started_at_ = std::max(before, Clock::now() - (std::chrono::steady_clock::now() - started.at));
  pid_ = started.pid;
  if (started.error == 0) return;
  reap();
  throw Error(ErrorCode::failed, fmt::format("cannot run {}: {}.{}", start.words.front(),
                                             std::generic_category().message(started.error),
                                             advice_on(start, started.error)));
}

Child::~Child() { reap(); }

Child::Sources Child::await(std::chrono::duration<double> patience) {
  std::array<pollfd, 4> events{{{streams_[0].get(), POLLIN, 0},
                                {streams_[1].get(), POLLIN, 0},
                                {socket_.fd(), POLLIN, 0},
                                {ended_.get(), POLLIN, 0}}};
  ::poll(events.data(), events.size(),
         static_cast<int>(std::ceil(std::clamp(patience.count(), 0.0, 3600.0) * 1000)));
  if (events.back().revents != 0) {
    eventfd_t count = 0;
    ::eventfd_read(ended_.get(), &count);
  }
  Sources ready;
  for (std::size_t at = 0; at < ready.size(); ++at) ready[at] = events.at(at).revents != 0;
  return ready;
}

bool Child::read(const Take& take, Sources sources) {
  if (sources[streams_.size()]) socket_.receive();
  bool has_read = false;
  std::array<char, std::size_t{64} << 10U> buffer;
  for (const Stream stream : {Stream::out, Stream::err}) {
    net::Fd& fd = streams_.at(static_cast<std::size_t>(stream));
    if (!fd || !sources[static_cast<std::size_t>(stream)]) continue;
    const ssize_t size = ::read(fd.get(), buffer.data(), buffer.size());
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) fd = {};
    if (size > 0) take(stream, {buffer.data(), static_cast<std::size_t>(size)});
    has_read = has_read || size > 0;
  }
  return has_read;
}

bool Child::has_ended() const { return ended_at_.load() != Clock::time_point(); }

std::chrono::duration<double> Child::run_time() const {
  return (has_ended() ? ended_at_.load() : halted_at_.value_or(Clock::now())) - started_at_ -
         halted_for_;
}

std::chrono::duration<double> Child::run_time_ago(std::chrono::duration<double> age) const {
  const auto then = std::min(Clock::now() - std::chrono::duration_cast<Clock::duration>(age),
                             halted_at_.value_or(Clock::time_point::max()));
  Clock::duration halted_since{};
  for (const auto& [from, to] : halts_) halted_since += std::max(to, then) - std::max(from, then);
  return then - started_at_ - (halted_for_ - halted_since);
}

tune::Metrics Child::measure() {
  if (pid_ > 0 && Clock::now() >= usage_read_at_ + usage_period) {
    usage_.read(pid_);
    usage_read_at_ = Clock::now();
  }
  return {{"wall_s", run_time().count()},
          {"cpu_s", usage_.cpu_s},
          {"peak_memory_bytes", usage_.peak_memory_bytes}};
}

bool Child::halt() {
  if (halted_at_) return false;
  ::kill(-pid_, SIGSTOP);
  halted_at_ = Clock::now();
  // Repeat until no new process shows, since one may have forked before it stopped. Bounded: a
  // shell that is starting a program stops only after that program has begun.
  for (bool is_done = false; !is_done && Clock::now() < *halted_at_ + time_to_halt;) {
    is_done = true;
    for (const pid_t pid : commands_processes()) {
      const bool is_new = halted_.insert(pid).second;
      if (is_new) ::kill(pid, SIGSTOP);
      is_done = is_done && !is_new && runtime::is_at_rest(pid);
    }
    if (!is_done) std::this_thread::sleep_for(50us);
  }
  return true;
}

void Child::go_on() {
  if (!halted_at_) return;
  if (!has_ended()) {
    halted_for_ += halts_.emplace_back(*halted_at_, Clock::now()).second - *halted_at_;
    if (halts_.size() > max_halts_kept) halts_.pop_front();
  }
  halted_at_.reset();
  for (const pid_t pid : std::exchange(halted_, {})) ::kill(pid, SIGCONT);
  ::kill(-pid_, SIGCONT);
}

void Child::acknowledge() {
  if (::send(acknowledger_.get(), "\n", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1) ++acknowledged_;
}

bool Child::has_read_an_acknowledgement() const {
  int unread = 0;
  return acknowledged_ > 0 && ::ioctl(unread_acknowledgements_.get(), FIONREAD, &unread) == 0 &&
         unread < acknowledged_;
}

void Child::end_orphans() const {
  // This process adopts them. One read shows that it has only the program and the starter.
  const std::string children =
      runtime::process_file(::getpid(), fmt::format("task/{}/children", ::getpid()).c_str());
  if (std::ranges::count(children, ' ') == 2) return;
  const auto deadline = Clock::now() + time_to_obey;
  for (bool has_any = true; has_any && Clock::now() < deadline;) {
    has_any = false;
    for (const auto [pid, parent] : runtime::tree_of(::getpid())) {
      if (parent != ::getpid() || pid == pid_ || pid == CommandStarter::get().pid()) continue;
      has_any = true;
      ::kill(pid, SIGKILL);
      if (::waitpid(pid, nullptr, WNOHANG | __WALL) == 0) std::this_thread::sleep_for(200us);
    }
  }
}

Child::Exit Child::finish(const Take& take) {
  const bool was_running = !has_ended();
  if (was_running) usage_.read(pid_);  // A script that is ended does not wait for its children.
  std::vector<fs::path> unflushed =
      was_running ? ask_descendants_to_end(folder_) : std::vector<fs::path>();
  go_on();
  const double until_asked_s = run_time().count();
  read_for(time_to_obey, take, [this] { return has_ended(); });
  const auto is_drained = [this] { return !streams_[0] && !streams_[1]; };
  if (!was_running) read_for(time_to_flush, take, is_drained);
  reap();
  read_for(time_to_flush, take, is_drained);
  for (int reads = 0; reads < max_reads_of_a_buffer && socket_.receive(); ++reads) {
  }
  std::erase_if(unflushed, [](const fs::path& file) { return !ends_with_a_buffer(file); });
  tune::Metrics measured = measure();
  measured["wall_s"] = until_asked_s;
  return {status_, std::move(measured), std::move(unflushed)};
}

void Child::read_for(std::chrono::duration<double> limit, const Take& take,
                     const std::function<bool()>& is_done) {
  const auto deadline = Clock::now() + limit;
  while (!is_done() && Clock::now() < deadline) {
    await(deadline - Clock::now());
    read(take);
  }
}

void Child::reap() {
  if (pid_ < 0) return;
  ::kill(-pid_, SIGKILL);
  if (watcher_.joinable()) watcher_.join();
  rusage ended{};
  ::wait4(std::exchange(pid_, -1), &status_, __WALL, &ended);
  usage_.read(ended);
  orphans_.end_all();
}

}  // namespace tuned::program
