// Which Unix id a user's workers get on a node that is run as root.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "net/fd.hpp"
#include "net/keys.hpp"
#include "runtime/node/host/node_options.hpp"

namespace tuned::runtime {

/// The ids that one cluster has on this host. No other cluster's node gets them while this lives.
class UserIds {
 public:
  /// Throws Error where `wanted` cannot be used. Without it, a lack of ids shows only in id_of().
  UserIds(const std::optional<IdRange>& wanted, const net::Key& cluster);

  /// Serves as the group's id too. `number` counts from 1. Throws Error.
  [[nodiscard]] uid_t id_of(std::uint32_t number) const;
  [[nodiscard]] const std::optional<IdRange>& range() const { return range_; }

 private:
  /// Locks `range` for `cluster`. False if a running node of another cluster has any of its ids.
  bool claim(IdRange range, std::uint32_t cluster);

  std::optional<IdRange> range_;
  net::Fd claim_;
};

}  // namespace tuned::runtime
