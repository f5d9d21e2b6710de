#pragma once

#include <sodium.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace tuned::net {

/// Also picks the fastest code for this CPU.
inline void start_sodium() {
  static const int result = sodium_init();
  if (result < 0) throw std::runtime_error("libsodium cannot start");
}

inline const unsigned char* bytes_in(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
inline unsigned char* bytes_out(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

}  // namespace tuned::net
