// A head, its relay, its node and that node's store share one process's file descriptors.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "net/link.hpp"
#include "runtime/base/quota.hpp"

namespace tuned::runtime {

/// Each holds a descriptor. Beyond this many, a node's objects move to its disk.
constexpr std::size_t max_objects_in_memory = 256;

enum class DescriptorUse {
  worker,       ///< Refused first, so that a user's running workers can still make links.
  link,         ///< Also a file that is on its way.
  program_link  ///< Refused last, so that the user can still list and stop their work.
};

/// The per-user quota of file descriptors, by users' names on nodes. The node sets its terms.
[[nodiscard]] Quota& descriptor_quota();

/// Charges `count` descriptors to `user`, or throws the quota's refusal.
[[nodiscard]] Charge take_descriptors(const std::string& user, unsigned count, DescriptorUse use);

/// Returns `link`, tied to `charge`, which lasts as long as any copy of the result.
[[nodiscard]] std::shared_ptr<net::Link> with_charge(std::shared_ptr<net::Link> link,
                                                     Charge charge);

}  // namespace tuned::runtime
