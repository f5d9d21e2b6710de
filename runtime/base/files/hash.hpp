#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tuned::runtime {

/// BLAKE2b-256, as 64 hexadecimal digits.
class Hasher {
 public:
  Hasher();
  Hasher(const Hasher&) = delete;
  Hasher& operator=(const Hasher&) = delete;
  ~Hasher();

  void add(std::string_view bytes);
  [[nodiscard]] std::string finish();
  /// The hash so far. Unlike after finish(), more may be added.
  [[nodiscard]] std::string so_far() const;
  void reset();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Adds the first `size` bytes of a file. Throws Error.
void hash_start(int fd, std::uint64_t size, Hasher& hasher);
[[nodiscard]] std::string hash_bytes(std::string_view bytes);
/// Of the whole file, whatever its offset. Throws Error.
[[nodiscard]] std::string hash_file(int fd);

}  // namespace tuned::runtime
