// Objects whose end a test can watch without holding them.
#pragma once

#include <gmock/gmock.h>

#include "runtime/client/connection/connection.hpp"
#include "runtime/proto/convert.hpp"
#include "tests/runtime/client/samples.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {

using Block = std::vector<int>;

inline Block block_of(int value) { return Block(20'000, value); }
inline int first_of(const Block& block) { return block.front(); }
inline Ref<Block> make_block(int value) { return connect().put(block_of(value)); }

class Watched {
 public:
  template <class T>
  Watched(const Cluster& cluster, const Ref<T>& object) : cluster_(cluster) {
    ref_.ParseFromString(detail::export_handle(*detail::Access::of(object)));
  }

  /// On how many nodes it is.
  [[nodiscard]] int copies() const {
    detail::Connection& connection = *detail::Access::of(cluster_)->connection;
    proto::ToHead list;
    list.mutable_list_nodes();
    const proto::Reply reply = connection.head().ask(list);
    int count = 0;
    for (const proto::NodeRow& node : reply.nodes()) {
      if (!node.alive()) continue;
      const net::Endpoint store = runtime::from_proto(node.store());
      try {
        static_cast<void>(connection.store(store)->get({ref_.id(), ref_.scope(), store}));
        ++count;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::not_found) throw;
      }
    }
    return count;
  }
  [[nodiscard]] bool goes() const {
    return eventually([this] { return copies() == 0; });
  }
  [[nodiscard]] const std::string& id() const { return ref_.id(); }

 private:
  Cluster cluster_;
  proto::ObjectRef ref_;
};

/// Returns once the head has freed a later object, and so has had the chance to free earlier ones.
inline void let_frees_happen(const Cluster& cluster) {
  auto marker = cluster.put(block_of(0));
  const Watched watched(cluster, marker);
  cluster.submit({.resources = {.cpus = 0}}, first_of, std::exchange(marker, {})).get();
  ASSERT_TRUE(watched.goes());
}

/// Holds any one value.
template <class T>
struct Shelf {
  Shelf() = default;
  explicit Shelf(T first) : kept(std::move(first)) {}

  void keep(T value) { kept = std::move(value); }
  [[nodiscard]] T give() const { return kept; }
  void clear() { kept = {}; }
  void crash() const { std::abort(); }  // NOLINT(*-to-static)
  bool wait_for(const std::filesystem::path& started, const std::filesystem::path& go) {
    touch(started);
    return appears(go);
  }
  using Methods =
      tuned::Methods<&Shelf::keep, &Shelf::give, &Shelf::clear, &Shelf::crash, &Shelf::wait_for>;

  T kept{};
};

using Blocks = std::vector<Ref<Block>>;
using Keeper = Shelf<Blocks>;

struct Reader {
  std::vector<int> read(const Blocks& blocks) {
    for (const Ref<Block>& block : blocks) firsts.push_back(block.get().front());
    return firsts;
  }
  using Methods = tuned::Methods<&Reader::read>;
  std::vector<int> firsts;
};

/// Read in a new process, so that no earlier mapping can stand in for the object.
inline std::vector<int> firsts_in(const Cluster& cluster, const Actor<Keeper>& keeper) {
  const Blocks blocks = keeper.call<&Keeper::give>().get(patience);
  return cluster.spawn<Reader>({}).call<&Reader::read>(blocks).get(patience);
}

}  // namespace tuned::testing
