#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "net/link.hpp"
#include "runtime/head/state/peer.hpp"

namespace tuned::runtime {

/// Keeps each user's links to the head and to its relay within that user's bounds. For the head's
/// thread.
class UserLinks {
 public:
  /// Returns `link`, charged to the descriptor quota of `user` (the name on nodes). At the bound it
  /// sends a refusal, closes the link, and returns null.
  [[nodiscard]] static std::shared_ptr<net::Link> admit(const std::shared_ptr<net::Link>& link,
                                                        Identity::Role role,
                                                        const std::string& user);

  void add(PeerId peer, const std::string& user, const std::shared_ptr<net::Link>& link) {
    links_[peer] = {user, link};
  }
  void remove(PeerId peer) { links_.erase(peer); }

  struct Backlog {
    std::string user;
    std::uint64_t bytes = 0;
    std::function<void()> end;
  };
  /// Ends the fullest of each user's links and `relayed` calls, until the rest buffer no more than
  /// `bound_bytes`.
  void trim(std::uint64_t bound_bytes, std::vector<Backlog> relayed,
            const std::function<void(PeerId)>& end_link) const;

 private:
  std::map<PeerId, std::pair<std::string, std::shared_ptr<net::Link>>> links_;
};

}  // namespace tuned::runtime
