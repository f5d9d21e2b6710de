#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "net/link.hpp"
#include "runtime/head/peer.hpp"

namespace tuned::runtime {

/// Keeps each user's links to the head and to its relay within that user's bounds. For the head's
/// thread.
class UserLinks {
 public:
  /// Gives the link to use in its place. Null where it has been told of the bound, and closed.
  /// `user` is the name on nodes.
  [[nodiscard]] static std::shared_ptr<net::Link> admit(const std::shared_ptr<net::Link>& link,
                                                        Identity::Role role,
                                                        const std::string& user);

  void add(PeerId peer, const std::string& user, const std::shared_ptr<net::Link>& link) {
    links_[peer] = {user, link};
  }
  void remove(PeerId peer) { links_.erase(peer); }
  /// The fullest links of each user, without which the rest buffer no more than `bound_bytes`.
  [[nodiscard]] std::vector<PeerId> overfull(std::uint64_t bound_bytes) const;

 private:
  std::map<PeerId, std::pair<std::string, std::shared_ptr<net::Link>>> links_;
};

}  // namespace tuned::runtime
