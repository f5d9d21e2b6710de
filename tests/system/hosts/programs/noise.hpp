#pragma once

#include <cstdint>
#include <cstring>
#include <string>

namespace tuned::testing {

/// Bytes that depend on the seed and never repeat, so that a misplaced chunk shows.
inline std::string noise(std::uint64_t seed, std::size_t size) {
  std::string bytes(size + sizeof seed, '\0');
  char* const first = bytes.data();
  for (std::size_t at = 0; at < size; at += sizeof seed) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    std::memcpy(first + at, &seed, sizeof seed);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace tuned::testing
