// Preloaded into a node's daemon, which then takes its C library for that of an old system.
#include <gnu/libc-version.h>

extern "C" [[gnu::visibility("default")]] const char* gnu_get_libc_version() noexcept {
  return "2.17";
}
