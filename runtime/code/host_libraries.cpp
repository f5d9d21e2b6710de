#include "runtime/code/host_libraries.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/code/loaded_object.hpp"

namespace tuned::runtime {
namespace {

constexpr auto host_prefixes = std::to_array<std::string_view>({"ld-linux",
                                                                "ld.so",
                                                                "ld64.so",
                                                                "linux-vdso",
                                                                "linux-gate.so",
                                                                "libc.so",
                                                                "libm.so",
                                                                "libmvec.so",
                                                                "libpthread.so",
                                                                "libdl.so",
                                                                "librt.so",
                                                                "libresolv.so",
                                                                "libutil.so",
                                                                "libanl.so",
                                                                "libnsl.so.1",
                                                                "libnss_",
                                                                "libBrokenLocale.so",
                                                                "libthread_db.so",
                                                                "libc_malloc_debug.so",
                                                                "libcuda.so",
                                                                "libcudadebugger.so",
                                                                "libnvcuvid.so",
                                                                "libnvoptix.so",
                                                                "libnvidia-"});

constexpr auto system_folders =
    std::to_array<std::string_view>({"/lib/", "/lib32/", "/lib64/", "/libx32/", "/libexec/"});

/// Ranks a function's aliases: the plainest is the likeliest to exist in another release.
auto obscurity(const std::string& name) { return std::pair(name.starts_with('_'), name.size()); }

}  // namespace

bool is_host_library(std::string_view name) {
  return std::ranges::any_of(host_prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

bool is_system_path(const std::filesystem::path& file) {
  std::string path = file.lexically_normal();
  if (path.starts_with("/usr/")) path.erase(0, std::string_view("/usr").size());
  return std::ranges::any_of(system_folders, [&](auto folder) { return path.starts_with(folder); });
}

// dladdr() cannot do this: `sin` and `strlen` lead to nameless variants for this CPU, and `time`
// into the kernel's own library.
std::string host_symbol(std::uintptr_t address) {
  std::string best;
  for (const LoadedObject& object : loaded_objects()) {
    if (!is_host_library(object.name()) || !object.path.starts_with('/')) continue;
    const net::Fd file = open_to_keep(object.path);
    if (!file) continue;
    for (const std::string& name : ElfFile(file.get()).exported_functions()) {
      if (!best.empty() && obscurity(best) <= obscurity(name)) continue;
      if (reinterpret_cast<std::uintptr_t>(::dlsym(RTLD_DEFAULT, name.c_str())) == address)
        best = name;
    }
  }
  ::dlerror();  // Leaves no error of ours for the program to find.
  return best;
}

}  // namespace tuned::runtime
