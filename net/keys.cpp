#include "net/keys.hpp"

#include <stdexcept>

#include "net/sodium.hpp"

namespace tuned::net {

static_assert(key_bytes == crypto_box_PUBLICKEYBYTES);
static_assert(key_bytes == crypto_box_SECRETKEYBYTES);

KeyPair KeyPair::generate() { return from_secret(random_bytes(key_bytes)); }

KeyPair KeyPair::from_secret(const Key& secret_key) {
  if (secret_key.size() != key_bytes) {
    throw std::invalid_argument("a secret key has 32 bytes, but this one has " +
                                std::to_string(secret_key.size()));
  }
  start_sodium();
  KeyPair keys{.public_key = Key(key_bytes, '\0'), .secret_key = secret_key};
  crypto_scalarmult_base(bytes_out(keys.public_key), bytes_in(secret_key));
  return keys;
}

std::string random_bytes(std::size_t count) {
  start_sodium();
  std::string bytes(count, '\0');
  randombytes_buf(bytes.data(), count);
  return bytes;
}

std::string random_id() { return to_hex(random_bytes(16)); }

std::string to_hex(std::string_view bytes) {
  std::string digits(2 * bytes.size() + 1, '\0');
  sodium_bin2hex(digits.data(), digits.size(), bytes_in(bytes), bytes.size());
  digits.pop_back();
  return digits;
}

std::optional<std::string> from_hex(std::string_view digits) {
  std::string bytes(digits.size() / 2, '\0');
  if (!digits.empty() && sodium_hex2bin(bytes_out(bytes), bytes.size(), digits.data(),
                                        digits.size(), nullptr, nullptr, nullptr) != 0) {
    return std::nullopt;
  }
  return bytes;
}

}  // namespace tuned::net
