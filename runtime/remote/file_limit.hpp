#pragma once

#include <sys/resource.h>

namespace tuned::runtime {

/// Each worker costs its node and its callers descriptors, and the usual soft limit is 1024.
inline void allow_many_files() {
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace tuned::runtime
