#include "net/system_limits.hpp"

#include <sys/resource.h>

#include <cerrno>

namespace tuned::net {

std::string name_limit(int error) {
  if (error == ENFILE) return " (raise the system's limit on open files, fs.file-max)";
  if (error != EMFILE && error != EAGAIN) return {};
  rlimit limit{};
  ::getrlimit(error == EMFILE ? RLIMIT_NOFILE : RLIMIT_NPROC, &limit);
  const std::string now =
      limit.rlim_cur == RLIM_INFINITY ? "unlimited" : std::to_string(limit.rlim_cur);
  if (error == EMFILE) return " (raise the limit on open files: `ulimit -n` is " + now + ")";
  return " (raise the limit on processes and threads: `ulimit -u` is " + now +
         ", and a control group may have pids.max)";
}

}  // namespace tuned::net
