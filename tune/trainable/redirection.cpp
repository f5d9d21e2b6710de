#include "tune/trainable/redirection.hpp"

#include <fcntl.h>

#include <cstdio>
#include <iostream>

#include "runtime/base/files/file_error.hpp"

namespace tuned::tune::detail {
namespace {

void flush_streams() {
  for (std::ostream* stream : {&std::cout, &std::clog, &std::cerr}) {
    if (stream->rdbuf() != nullptr) stream->rdbuf()->pubsync();  // Unlike flush(), it cannot throw.
  }
  static_cast<void>(std::fflush(stdout));
  static_cast<void>(std::fflush(stderr));
}

}  // namespace

Redirection::Redirection(int stream, const std::filesystem::path& log)
    : stream_(stream), former_(::fcntl(stream, F_DUPFD_CLOEXEC, 3)) {
  flush_streams();
  const net::Fd file(::open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file || ::dup2(file.get(), stream) < 0) {
    throw FileError(errno, "cannot write ", log);
  }
  // By lines, so that the log can be followed and a crash loses none of it.
  if (stream == STDOUT_FILENO) static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, 0));
}

Redirection::~Redirection() {
  flush_streams();
  ::dup2(former_.get(), stream_);
}

}  // namespace tuned::tune::detail
