#include <unistd.h>

namespace {
const pid_t initialized_in = ::getpid();
}

pid_t library_was_initialized_in() { return initialized_in; }
