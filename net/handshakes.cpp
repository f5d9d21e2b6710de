#include "net/handshakes.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace tuned::net {

std::size_t Handshakes::usual_cap() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::clamp<std::size_t>(files.rlim_cur / 32, 8, 1024);
}

void Handshakes::add(int socket, Time now) {
  remove(socket);
  by_socket_[socket] = by_age_.insert(by_age_.end(), {socket, now});
}

void Handshakes::remove(int socket) {
  if (const auto entry = by_socket_.extract(socket)) by_age_.erase(entry.mapped());
}

std::vector<int> Handshakes::take_excess(Time now, std::size_t cap) {
  std::vector<int> excess;
  while (!by_age_.empty()) {
    const auto age = now - by_age_.front().began;
    const std::size_t most = age >= deadline ? 0 : age >= grace ? cap : 4 * cap;
    if (by_age_.size() <= most) break;
    remove(excess.emplace_back(by_age_.front().socket));
  }
  return excess;
}

}  // namespace tuned::net
