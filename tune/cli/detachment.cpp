#include "tune/cli/detachment.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <string>
#include <system_error>
#include <tuned/error.hpp>

#include "runtime/base/shell_words.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cli/listing.hpp"

namespace tuned::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(int error, const std::string& what) {
  throw Error(ErrorCode::failed, fmt::format("--detach: cannot {}: {}.", what,
                                             std::generic_category().message(error)));
}

/// Beside the experiment's folder, since that is removed if no trial can ever start.
fs::path log_of(fs::path experiment_dir) { return experiment_dir += ".log"; }

}  // namespace

Detachment::Detachment() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail(errno, "open a socket");
  }
  net::Fd parents(ends[0]);
  net::Fd childs(ends[1]);
  static_cast<void>(std::fflush(nullptr));
  child_ = ::fork();
  if (child_ < 0) fail(errno, "start a process");
  news_ = std::move(is_parent() ? parents : childs);
}

int Detachment::see_off(bool json) {
  std::array<char, PATH_MAX> news{};
  const ssize_t size = ::recv(news_.get(), news.data(), news.size(), 0);
  if (size <= 0) {
    int status = 0;
    if (::waitpid(child_, &status, 0) < 0) return 1;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  const fs::path dir = std::string(news.data(), static_cast<std::size_t>(size));
  if (json) {
    print_json({{"name", dir.filename()}, {"dir", dir}, {"log", log_of(dir)}, {"pid", child_}});
    return 0;
  }
  const auto word = [](const fs::path& path) { return printable(quoted_line({path})); };
  fmt::print(
      "{} runs in the background, as process {}.\n"
      "  its log:      tail -f {}\n"
      "  its results:  tuned results {}\n"
      "  to stop it:   kill {}\n",
      printable(dir.filename().native()), child_, word(log_of(dir)), word(dir), child_);
  return 0;
}

void Detachment::leave(const fs::path& experiment_dir) {
  const fs::path path = log_of(experiment_dir);
  const net::Fd log(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (const int error = errno; !log) fail(error, "write " + printable(path.native()));
  const net::Fd nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  ::setsid();
  ::dup2(nothing.get(), STDIN_FILENO);
  ::dup2(log.get(), STDOUT_FILENO);
  ::dup2(log.get(), STDERR_FILENO);
  ::send(news_.get(), experiment_dir.c_str(), experiment_dir.native().size(), MSG_NOSIGNAL);
  news_ = {};
}

}  // namespace tuned::cli
