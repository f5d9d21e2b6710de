// What a real head tells the scaler.
#include "runtime/auth/ticket.hpp"
#include "runtime/cluster/admin_link.hpp"
#include "tests/system/sharing/shared_cluster.hpp"

namespace tuned::testing {
namespace {

struct Keeper {
  [[nodiscard]] Ref<std::vector<char>> put() const {
    return connect().put(std::vector<char>(size));
  }
  using Methods = tuned::Methods<&Keeper::put>;
  std::size_t size = 1'000'000;
};

class Idle : public SharedCluster {
 protected:
  static proto::Reply ask_as(const std::filesystem::path& path, const proto::ToHead& question) {
    const runtime::Ticket ticket = runtime::Ticket::read(path);
    return cluster::AdminLink(ticket.head, ticket.keys).ask(question);
  }

  static proto::Reply pending_demand_as(const std::filesystem::path& ticket) {
    proto::ToHead question;
    question.mutable_list_pending_demand();
    return ask_as(ticket, question);
  }

  [[nodiscard]] proto::NodeRow node_a() const {
    const proto::Reply reply = pending_demand_as(daemons.ticket());
    return *std::ranges::find(reply.nodes(), "a", &proto::NodeRow::name);
  }

  proto::Reply retire_a_as(const std::filesystem::path& ticket) const {
    proto::ToHead question;
    question.set_retire_node(node_a().id());
    return ask_as(ticket, question);
  }
};

TEST_F(Idle, ANodeIsRetiredOnlyWithoutWorkersAndObjects) {
  std::optional keeper = alice.spawn<Keeper>({.placement = {.node = "a"}});
  const auto object = keeper->call<&Keeper::put>().get();
  const auto retire = [this] { return retire_a_as(daemons.ticket()); };
  EXPECT_TRUE(throws(ErrorCode::unavailable, "not idle", retire));

  keeper.reset();
  ASSERT_TRUE(eventually([&] { return listing(alices, {"actors"}).empty(); }));
  EXPECT_TRUE(throws(ErrorCode::unavailable, "not idle", retire));
  EXPECT_EQ(object.view().size(), Keeper().size);

  EXPECT_EQ(daemons.command({"stop", id_of("job")}).status, 0);
  ASSERT_TRUE(eventually([&] { return node_a().is_idle(); }));
  retire();
  EXPECT_TRUE(node_a().is_draining());
  EXPECT_EQ(bob.submit({}, node_name).get(patience), "b");
}

TEST_F(Idle, OnlyTheAdminSeesWishesAndRetiresNodes) {
  const auto waiting = bob.submit({.resources = {.gpus = 1}}, node_name);
  EXPECT_TRUE(
      eventually([&] { return pending_demand_as(daemons.ticket()).pending_demand_size() == 1; }));
  EXPECT_TRUE(
      throws(ErrorCode::permission_denied, "admin", [&] { return pending_demand_as(alices); }));
  EXPECT_TRUE(throws(ErrorCode::permission_denied, "admin", [&] { return retire_a_as(alices); }));
}

}  // namespace
}  // namespace tuned::testing
