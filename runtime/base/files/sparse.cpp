#include "runtime/base/files/sparse.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace tuned::runtime::store {
namespace {

constexpr std::array<char, 4096> zeros{};

/// How many bytes at the start lie in blocks that are all zeros, or in blocks that are not.
std::size_t run_of(std::string_view bytes, bool of_zeros) {
  std::size_t size = 0;
  while (size < bytes.size()) {
    const std::string_view block = bytes.substr(size, zeros.size());
    if ((block == std::string_view(zeros.data(), zeros.size())) != of_zeros) break;
    size += block.size();
  }
  return size;
}

void add_hole(int target, std::uint64_t size) {
  if (size == 0) return;
  const off_t end = lseek(target, static_cast<off_t>(size), SEEK_CUR);
  if (end < 0 || ftruncate(target, end) != 0) fail(errno, "cannot write a sparse file");
}

}  // namespace

bool is_sparse(const struct stat& status) { return status.st_blocks * S_BLKSIZE < status.st_size; }

void write_sparse(int target, std::string_view bytes, const TakeChunk& write) {
  while (!bytes.empty()) {
    const std::size_t data = run_of(bytes, false);
    write(bytes.substr(0, data));
    const std::size_t hole = run_of(bytes.substr(data), true);
    add_hole(target, hole);
    bytes.remove_prefix(data + hole);
  }
}

void copy_sparse(int source, int target, const TakeChunk& write) {
  const std::uint64_t end = size_of(source);
  std::string buffer;
  for (std::uint64_t offset = 0; offset < end; offset += buffer.size()) {
    const off_t found = lseek(source, static_cast<off_t>(offset), SEEK_DATA);
    // ENXIO says that only a hole is left. After any other error, all is read.
    const std::uint64_t fallback = found < 0 && errno == ENXIO ? end : offset;
    const std::uint64_t data =
        found < 0 ? fallback : std::min(static_cast<std::uint64_t>(found), end);
    add_hole(target, data - offset);
    offset = data;
    buffer.resize(std::min<std::uint64_t>(chunk_bytes, end - offset));
    buffer.resize(read_at(source, offset, buffer.data(), buffer.size()));
    if (buffer.empty()) return;
    write_sparse(target, buffer, write);
  }
}

}  // namespace tuned::runtime::store
