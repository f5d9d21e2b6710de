#pragma once

#include <chrono>
#include <cstddef>
#include <list>
#include <unordered_map>
#include <vector>

namespace tuned::net {

/// Decides when a listener drops the connections that have not yet authenticated. The oldest go
/// first, so silent connections cannot keep out real clients.
class Handshakes {
 public:
  using Time = std::chrono::steady_clock::time_point;

  static constexpr std::chrono::seconds deadline{20};
  /// Handshakes this young may exceed the cap, up to fourfold: many peers may dial at once.
  static constexpr std::chrono::seconds grace{1};

  /// A 32nd of this process's limit on file descriptors.
  [[nodiscard]] static std::size_t usual_cap();

  void add(int socket, Time now);
  void remove(int socket);
  [[nodiscard]] bool is_empty() const { return by_age_.empty(); }
  /// Removes and returns the sockets to close. Call it after add(), and once every `grace`.
  [[nodiscard]] std::vector<int> take_excess(Time now, std::size_t cap = usual_cap());

 private:
  struct Handshake {
    int socket = -1;
    Time began;
  };

  std::list<Handshake> by_age_;
  std::unordered_map<int, std::list<Handshake>::iterator> by_socket_;
};

}  // namespace tuned::net
