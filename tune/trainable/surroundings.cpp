#include "tune/trainable/surroundings.hpp"

#include <fcntl.h>

#include <cstdio>
#include <iostream>
#include <system_error>

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

void flush_streams() {
  for (std::ostream* stream : {&std::cout, &std::clog, &std::cerr}) {
    if (stream->rdbuf() != nullptr) stream->rdbuf()->pubsync();  // Unlike flush(), it cannot throw.
  }
  static_cast<void>(std::fflush(stdout));
  static_cast<void>(std::fflush(stderr));
}

}  // namespace

Surroundings::Surroundings(const fs::path& scope_folder, const ScratchNames& names,
                           const fs::path& files)
    : visit_(scope_folder / names.dir(), files),
      stdout_(STDOUT_FILENO, scope_folder / names.stdout_log()),
      stderr_(STDERR_FILENO, scope_folder / names.stderr_log()) {
  // By lines, so that the log can be followed and a crash loses none of it.
  static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, 0));
}

Surroundings::Redirection::Redirection(int stream, const fs::path& log)
    : stream_(stream), former_(::fcntl(stream, F_DUPFD_CLOEXEC, 3)) {
  flush_streams();
  const net::Fd file(::open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file || ::dup2(file.get(), stream) < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + log.string());
  }
}

Surroundings::Redirection::~Redirection() {
  flush_streams();
  ::dup2(former_.get(), stream_);
}

Surroundings::Visit::Visit(const fs::path& dir, fs::path files) : files_(std::move(files)) {
  if (std::error_code error; !fs::create_directory(dir, error)) fs::create_directories(dir);
  for (const fs::directory_entry& entry : fs::directory_iterator(files_)) {
    fs::create_symlink(entry.path(), dir / entry.path().filename());
  }
  fs::current_path(dir);
}

Surroundings::Visit::~Visit() {
  std::error_code ignored;  // The next trial moves to a folder of its own in any case.
  fs::current_path(files_, ignored);
}

}  // namespace tuned::tune::detail
