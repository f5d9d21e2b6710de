#pragma once

#include <chrono>
#include <cstddef>
#include <list>
#include <unordered_map>
#include <vector>

namespace tuned::net {

/// Decides when a listener gives up the connections that have yet to show a key. The oldest go
/// first, so those that stay silent cannot keep out those that speak.
class Handshakes {
 public:
  using Time = std::chrono::steady_clock::time_point;

  static constexpr std::chrono::seconds deadline{20};
  /// For so long a handshake may be beyond the cap, up to four times that: many may dial at once.
  static constexpr std::chrono::seconds grace{1};

  /// A 32nd of this process's descriptors.
  [[nodiscard]] static std::size_t usual_cap();

  void add(int socket, Time now);
  void remove(int socket);
  [[nodiscard]] bool is_empty() const { return by_age_.empty(); }
  /// Those to close, which it forgets. To be asked after add(), and once in each `grace`.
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
