#include "runtime/base/files/hash.hpp"

#include <algorithm>

#include "net/keys.hpp"
#include "net/sodium.hpp"
#include "runtime/base/files/file_io.hpp"

namespace tuned::runtime {

struct Hasher::State {
  crypto_generichash_state sodium;
};

Hasher::Hasher() : state_(std::make_unique<State>()) {
  net::start_sodium();
  reset();
}

Hasher::~Hasher() = default;

void Hasher::add(std::string_view bytes) {
  crypto_generichash_update(&state_->sodium, net::bytes_in(bytes), bytes.size());
}

std::string Hasher::finish() {
  std::string digest(crypto_generichash_BYTES, '\0');
  crypto_generichash_final(&state_->sodium, net::bytes_out(digest), digest.size());
  return net::to_hex(digest);
}

std::string Hasher::so_far() const {
  Hasher copy;
  *copy.state_ = *state_;
  return copy.finish();
}

void Hasher::reset() {
  crypto_generichash_init(&state_->sodium, nullptr, 0, crypto_generichash_BYTES);
}

void hash_start(int fd, std::uint64_t size, Hasher& hasher) {
  std::string chunk;
  for (std::uint64_t offset = 0; offset < size; offset += chunk.size()) {
    chunk.resize(std::min<std::uint64_t>(chunk_bytes, size - offset));
    hasher.add({chunk.data(), read_at(fd, offset, chunk.data(), chunk.size())});
  }
}

std::string hash_bytes(std::string_view bytes) {
  Hasher hasher;
  hasher.add(bytes);
  return hasher.finish();
}

std::string hash_file(int fd) {
  Hasher hasher;
  read_chunks(fd, 0, [&](std::string_view chunk) { hasher.add(chunk); });
  return hasher.finish();
}

}  // namespace tuned::runtime
