#pragma once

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

 private:
  struct State;
  std::unique_ptr<State> state_;
};

[[nodiscard]] std::string hash_bytes(std::string_view bytes);
/// Of the whole file, whatever its offset. Throws Error.
[[nodiscard]] std::string hash_file(int fd);

}  // namespace tuned::runtime
