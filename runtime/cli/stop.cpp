#include <fmt/core.h>

#include "runtime/base/text.hpp"
#include "runtime/cli/listing.hpp"

namespace tuned::cli {

int stop(const ListFlags& flags, const std::string& id) {
  proto::ToHead order;
  order.set_stop(id);
  const proto::Reply reply = ask(cluster_of(flags), std::move(order));
  fmt::print("stopped the {}\n", printable(reply.stopped()));
  return 0;
}

}  // namespace tuned::cli
