// The one member of the archive tuned_entry. The linker takes it only to resolve a program's call
// of `main`, so modules, which may not have a .preinit_array, go without it.
#include "runtime/process/entry/entry.hpp"

namespace {

[[gnu::used, gnu::section(".preinit_array")]] void (*const first_call)(int, char**, char**) =
    &tuned::runtime::before_initializers;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): --wrap=main sets the names.
extern "C" int __real_main(int argc, char** argv, char** envp);

extern "C" int __wrap_main(int argc, char** argv, char** envp) {
  if (tuned::runtime::worker_control_fd() >= 0) tuned::runtime::run_worker();
  return __real_main(argc, argv, envp);
}
// NOLINTEND(readability-identifier-naming)
