#include "runtime/head/user_links.hpp"

#include <algorithm>

#include "net/relay/switchboard.hpp"
#include "runtime/proto/control.pb.h"
#include "runtime/proto/convert.hpp"
#include "runtime/quota/descriptors.hpp"

namespace tuned::runtime {

std::shared_ptr<net::Link> UserLinks::admit(const std::shared_ptr<net::Link>& link,
                                            Identity::Role role, const std::string& user) {
  const bool is_relayed = role == Identity::Role::caller;
  try {
    const DescriptorUse use =
        role == Identity::Role::user ? DescriptorUse::program_link : DescriptorUse::link;
    return with_charge(link, take_descriptors(user, is_relayed ? 2 : 1, use));
  } catch (const Error& refusal) {
    if (is_relayed) {
      net::Switchboard::turn_away(*link, refusal.what());
    } else {
      proto::FromHead message;
      *message.mutable_dismissed() = to_proto(refusal);
      send(*link, message);
      link->close();
    }
    return nullptr;
  }
}

std::vector<PeerId> UserLinks::overfull(std::uint64_t bound_bytes) const {
  std::vector<std::pair<std::uint64_t, PeerId>> sizes;
  for (const auto& [peer, link] : links_) {
    if (const std::size_t bytes = link.second->buffered_bytes()) sizes.emplace_back(bytes, peer);
  }
  std::ranges::sort(sizes);
  std::map<std::string, std::uint64_t> sums;
  std::vector<PeerId> peers;
  for (const auto& [bytes, peer] : sizes) {
    std::uint64_t& sum = sums[links_.at(peer).first];
    sum += bytes;
    if (sum > bound_bytes) peers.push_back(peer);
  }
  return peers;
}

}  // namespace tuned::runtime
