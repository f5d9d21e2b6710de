#include "runtime/base/child/own_programs.hpp"

#include <dlfcn.h>

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

fs::path find_folder() {
  static const char anchor = 0;
  Dl_info library{};
  if (::dladdr(&anchor, &library) == 0) return TUNED_PROGRAMS_FOLDER;
  std::error_code error;
  const fs::path real = fs::canonical(library.dli_fname, error);
  return (error ? fs::path(library.dli_fname) : real).parent_path() / TUNED_PROGRAMS_FOLDER;
}

}  // namespace

fs::path own_program(std::string_view name) {
  static const auto* const folder = new fs::path(find_folder());
  return *folder / name;
}

}  // namespace tuned::runtime
