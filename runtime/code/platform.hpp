#pragma once

#include <string>

#include "runtime/code/elf_file.hpp"
#include "runtime/proto/base.pb.h"

namespace tuned::runtime {

/// This machine's architecture and C library.
[[nodiscard]] proto::Platform own_platform();

/// Raises `needs` to what it takes to load `file` as well.
void add_needs(const ElfFile& file, proto::Platform& needs);

[[nodiscard]] bool can_run(const proto::Platform& node, const proto::Platform& needs);
/// Why can_run() is false, as a phrase that starts with "the program".
[[nodiscard]] std::string describe_mismatch(const proto::Platform& node,
                                            const proto::Platform& needs);

}  // namespace tuned::runtime
