// What the tests of dependent work and of large results share.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <vector>

#include "runtime/client/connection/connection.hpp"
#include "runtime/client/connection/outcome.hpp"
#include "runtime/proto/convert.hpp"
#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {

inline const TaskOptions no_cpu{.resources = {.cpus = 0}};

inline int successor(int number) { return number + 1; }

/// A future that ends with `value` once `file` exists, and holds no CPU meanwhile.
template <class T>
Future<T> once(const Cluster& cluster, const std::filesystem::path& file, const T& value) {
  const auto give = [](const std::filesystem::path& go, T given) {
    if (!appears(go)) throw std::runtime_error("it was not let go");
    return given;
  };
  return cluster.submit(no_cpu, give, file, value);
}

inline constexpr std::size_t large_bytes = std::size_t{2} << 20U;

inline std::string large(char letter) { return std::string(large_bytes, letter); }

/// Finds a large result in the nodes' stores, without holding it.
class Whereabouts {
 public:
  template <class T>
  explicit Whereabouts(const Future<T>& future)
      : connection_(detail::Access::of(future)->connection()) {
    wait_all(std::array{future}, patience);
    const auto& stored = detail::Access::of(future)->stored();
    if (!stored) throw std::logic_error("the result is in no store");
    ref_ = stored->ref;
  }

  /// The names of those that have it.
  [[nodiscard]] std::vector<std::string> nodes() const {
    proto::ToHead list;
    list.mutable_list_nodes();
    const proto::Reply reply = connection_.head().ask(list);
    std::vector<std::string> names;
    for (const proto::NodeRow& node : reply.nodes()) {
      if (!node.alive()) continue;
      const net::Endpoint store = runtime::from_proto(node.store());
      try {
        static_cast<void>(connection_.store(store)->get({ref_.id(), ref_.scope(), store}));
        names.push_back(node.name());
      } catch (const Error& error) {
        if (error.code() != ErrorCode::not_found) throw;
      }
    }
    std::ranges::sort(names);
    return names;
  }
  [[nodiscard]] bool goes() const {
    return eventually([this] { return nodes().empty(); });
  }

 private:
  detail::Connection& connection_;
  proto::ObjectRef ref_;
};

}  // namespace tuned::testing
