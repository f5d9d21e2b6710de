#include "runtime/code/platform.hpp"

#include <fmt/format.h>
#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <algorithm>
#include <bit>
#include <sstream>

namespace tuned::runtime {
namespace {

constexpr std::uint32_t minors = 1000;

/// 0 where `text` does not start like "2.36".
std::uint32_t parse_version(const std::string& text) {
  std::istringstream version(text);
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  char point = 0;
  return version >> major >> point >> minor ? minors * major + minor : 0;
}

std::uint32_t glibc_with(const std::string& symbol_version) {
  constexpr std::string_view prefix = "GLIBC_";
  if (symbol_version == "GLIBC_ABI_DT_RELR") return parse_version("2.36");
  return symbol_version.starts_with(prefix) ? parse_version(symbol_version.substr(prefix.size()))
                                            : 0;
}

std::string arch_of(const ElfFile& file) {
  switch (file.machine()) {
    case EM_X86_64:
      return "x86_64";
    case EM_AARCH64:
      return "aarch64";
    case EM_PPC64:
      return std::endian::native == std::endian::little ? "ppc64le" : "ppc64";
    default:
      return own_platform().arch();  // The file is loaded in this process.
  }
}

bool has_arch(const proto::Platform& node, const proto::Platform& needs) {
  return needs.arch().empty() || node.arch().empty() || node.arch() == needs.arch();
}

}  // namespace

proto::Platform own_platform() {
  proto::Platform platform;
  if (utsname system{}; ::uname(&system) == 0) platform.set_arch(system.machine);
  platform.set_glibc(parse_version(::gnu_get_libc_version()));
  return platform;
}

void add_needs(const ElfFile& file, proto::Platform& needs) {
  needs.set_arch(arch_of(file));
  for (const std::string& version : file.needed_versions()) {
    needs.set_glibc(std::max(needs.glibc(), glibc_with(version)));
  }
}

bool can_run(const proto::Platform& node, const proto::Platform& needs) {
  return has_arch(node, needs) && (node.glibc() == 0 || node.glibc() >= needs.glibc());
}

std::string describe_mismatch(const proto::Platform& node, const proto::Platform& needs) {
  if (!has_arch(node, needs)) {
    return fmt::format("the program is built for the architecture {}, not for {}", needs.arch(),
                       node.arch());
  }
  return fmt::format("the program needs the C library glibc {}.{}, and {}.{} is too old",
                     needs.glibc() / minors, needs.glibc() % minors, node.glibc() / minors,
                     node.glibc() % minors);
}

}  // namespace tuned::runtime
