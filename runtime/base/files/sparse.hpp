// Copying a file so that its holes stay holes. Everything here throws Error.
#pragma once

#include <sys/stat.h>

#include <string_view>

#include "runtime/base/files/file_io.hpp"

namespace tuned::runtime::store {

/// Whether the file takes less space than its size says.
[[nodiscard]] bool is_sparse(const struct stat& status);

// In these, `target` is a new file whose offset is at its end, and `write` writes there.

/// Adds `bytes`, with a hole in place of each block of zeros.
void write_sparse(int target, std::string_view bytes, const TakeChunk& write);
/// Adds all of `source`, whose holes it does not read.
void copy_sparse(int source, int target, const TakeChunk& write);

}  // namespace tuned::runtime::store
