#include "tests/runtime/worker/crashes.hpp"

#include <stdexcept>
#include <thread>

namespace tuned::testing {
namespace {

// NOLINTBEGIN: each of these is a fault on purpose.
int* volatile nowhere = nullptr;
void (*volatile no_function)() = nullptr;
volatile int sink = 0;

constexpr int null_line = __LINE__ + 1;
[[gnu::always_inline, gnu::no_sanitize("undefined")]] inline void write_to_null() { *nowhere = 1; }

constexpr int call_line = __LINE__ + 2;
[[gnu::noinline]] void call_null() {
  no_function();
  sink = 1;
}

constexpr int overflow_line = __LINE__ + 2;
[[gnu::noinline]] void overflow_stack() {
  overflow_stack();
  sink = 1;
}

constexpr int throw_line = __LINE__ + 1;
[[gnu::noinline]] void throw_in_thread() { throw std::runtime_error("nobody catches this"); }
// NOLINTEND

}  // namespace

[[gnu::no_sanitize("undefined")]] void crash(const std::string& how) {
  if (how == "write_to_null") write_to_null();
  if (how == "call_null") call_null();
  if (how == "overflow_stack") overflow_stack();
  if (how == "throw_in_thread") std::thread(throw_in_thread).join();
}

std::string place_of_crash(const std::string& how) {
  int line = throw_line;
  if (how == "write_to_null") line = null_line;
  if (how == "call_null") line = call_line;
  if (how == "overflow_stack") line = overflow_line;
  return "crashes.cpp:" + std::to_string(line);
}

}  // namespace tuned::testing
