#include "runtime/head/user_links.hpp"

#include <algorithm>

#include "net/relay/relay_server.hpp"
#include "runtime/base/descriptors.hpp"
#include "runtime/proto/control.pb.h"
#include "runtime/proto/convert.hpp"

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
      net::RelayServer::turn_away(*link, refusal.what());
    } else {
      proto::FromHead message;
      *message.mutable_dismissed() = to_proto(refusal);
      send(*link, message);
      link->close();
    }
    return nullptr;
  }
}

void UserLinks::trim(std::uint64_t bound_bytes, std::vector<Backlog> relayed,
                     const std::function<void(PeerId)>& end_link) const {
  std::vector<Backlog> all = std::move(relayed);
  for (const auto& [peer, link] : links_) {
    const std::size_t bytes = link.second->buffered_bytes();
    if (bytes > 0) all.push_back({link.first, bytes, std::bind_front(end_link, peer)});
  }
  std::ranges::stable_sort(all, {}, &Backlog::bytes);
  std::map<std::string, std::uint64_t> sums;
  for (const Backlog& backlog : all) {
    std::uint64_t& sum = sums[backlog.user];
    sum += backlog.bytes;
    if (sum > bound_bytes) backlog.end();
  }
}

}  // namespace tuned::runtime
