// One client misbehaves on each kind of link to a real head, while a job goes on beside it.
#include <gmock/gmock.h>

#include "net/relay/relay_server.hpp"
#include "runtime/auth/ticket.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/proto/convert.hpp"
#include "runtime/proto/store.pb.h"
#include "tests/runtime/client/samples.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/system/limits/bad_peer.hpp"

namespace tuned::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr std::size_t mib = std::size_t{1} << 20U;

struct Talker {
  std::string talk() { return std::string(size, 'x'); }
  /// No ticket has the name of the head's Unix socket.
  std::string head() { return runtime::ThisWorker::get()->setup().head().SerializeAsString(); }
  int count() { return ++calls; }
  using Methods = tuned::Methods<&Talker::talk, &Talker::head, &Talker::count>;

  std::size_t size = mib - 100;  // A larger result would stay in the store.
  int calls = 0;
};

/// Its processes cut a reader off after 16 MiB, so that a test need not fill 2 GiB.
std::unique_ptr<TestCluster> impatient_head() {
  ::setenv("TUNED_MAX_BACKLOG_MIB", "16", 1);
  ::setenv("FILLER", std::string(100'000, 'x').c_str(), 1);  // For a long listing.
  return std::make_unique<TestCluster>(std::vector<TestNode>());
}

/// The kind of link, and its transport.
class BadPeers : public ::testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  BadPeers() {
    proto::Endpoint head;
    EXPECT_TRUE(head.ParseFromString(talker_.call<&Talker::head>().get()));
    head_.local_name = head.local_name();
    head_.uid = head.uid();

    BadPeer asker(head_, ticket_.keys, false, net::protocol_version);
    proto::ToHead watch;
    watch.set_watch_actor(job_.actors().at(0).id);
    asker.send(watch.SerializeAsString());
    proto::FromHead state;
    EXPECT_TRUE(state.ParseFromString(asker.receive().value()));
    place_ = state.actor_state().started();
  }

  [[nodiscard]] std::unique_ptr<BadPeer> dial(std::uint32_t version = net::protocol_version) const {
    const net::Endpoint listener = kind == "store"    ? runtime::from_proto(place_.store())
                                   : kind == "worker" ? runtime::from_proto(place_.endpoint())
                                                      : head_;
    const net::KeyPair& keys = kind == "control" ? ticket_.keys : context_.connection->user_keys();
    auto peer =
        std::make_unique<BadPeer>(listener, keys, std::get<1>(GetParam()) == "local", version);
    if (kind == "relay" && version == net::protocol_version) {
      peer->send(place_.endpoint().public_key());
      EXPECT_EQ(peer->receive(), "");
    }
    return peer;
  }

  /// A request whose answer is large or has a file descriptor, after what it takes to get one.
  [[nodiscard]] std::string costly_request(BadPeer& peer) const {
    const auto exchange = [&peer](const auto& message) {
      peer.send(message.SerializeAsString());
      EXPECT_TRUE(peer.receive());
    };
    if (kind == "control") {
      proto::ToHead request;
      request.set_request(1);
      request.mutable_list_nodes()->add_variables("FILLER");
      return request.SerializeAsString();
    }
    if (kind == "store") {
      proto::StoreItem item;
      item.mutable_object()->set_id(net::random_id());
      item.mutable_object()->set_scope(context_.connection->scope_of(context_));
      proto::StoreRequest request;
      *request.mutable_upload()->mutable_item() = item;
      exchange(request);
      request.mutable_chunk()->set_data(std::string(mib, 'x'));
      request.mutable_chunk()->set_last(true);
      exchange(request);
      *request.mutable_download()->mutable_item() = item;
      return request.SerializeAsString();
    }
    proto::Call call;
    call.set_method(detail::id_of<&Talker::talk>());
    return (kind == "relay" ? "L" : "") + call.SerializeAsString();
  }

  /// On its own links to the same head, store and worker.
  void expect_the_job_works() {
    EXPECT_EQ(talker_.call<&Talker::count>().get(patience), ++calls_);
    const auto size_of = [](const std::string& text) { return text.size(); };
    const auto text = job_.put(std::string(mib, 'x'));
    EXPECT_EQ(job_.submit({.resources = {.cpus = 0}}, size_of, text).get(patience), mib);
    EXPECT_TRUE(job_.nodes().at(0).alive);
  }

  void TearDown() override {
    expect_the_job_works();
    // A newcomer is served too.
    const auto peer = dial();
    peer->send(costly_request(*peer));
    EXPECT_TRUE(peer->receive());
    EXPECT_TRUE(daemons_->stop()) << daemons_->logs();
  }

  const std::string kind = std::get<0>(GetParam());

 private:
  const std::unique_ptr<TestCluster> daemons_ = impatient_head();
  const runtime::Ticket ticket_ = runtime::Ticket::read(daemons_->ticket());
  net::Endpoint head_ = ticket_.head;
  const Cluster job_ = connect(daemons_->ticket());
  const detail::Context& context_ = *detail::Access::of(job_);
  const Actor<Talker> talker_ = job_.spawn<Talker>({.resources = {.cpus = 0}});
  proto::WorkerPlace place_;
  int calls_ = 0;
};

TEST_P(BadPeers, AnotherVersionCostsOnlyThatLink) {
  const auto peer = dial(99);
  EXPECT_FALSE(peer->receive());
  EXPECT_THAT(peer->ending.value_or(""),
              AllOf(HasSubstr("version 99"),
                    HasSubstr("version " + std::to_string(net::protocol_version))));
}

TEST_P(BadPeers, AMalformedMessageCostsOnlyThatLink) {
  for (const char* garbage : {"\xff\xff\xff", "L\xff"}) {
    const auto peer = dial();
    peer->send(garbage);
    const std::optional<std::string> frame = peer->receive();
    proto::StoreAnswer answer;  // A store answers every request.
    EXPECT_TRUE(kind == "store" ? answer.ParseFromString(frame.value()) && answer.has_failure()
                                : !frame);
  }
}

TEST_P(BadPeers, AnOversizedMessageCostsOnlyThatLink) {
  const auto peer = dial();
  if (kind == "relay") {
    peer->send('P' + std::string(net::max_piece_bytes, 'x'));
    EXPECT_FALSE(peer->receive());
  } else {
    peer->send(costly_request(*peer));
    ASSERT_TRUE(peer->receive());
    EXPECT_TRUE(peer->is_dropped_for_a_frame_of(net::max_frame_bytes + mib));
  }
}

// It asks for many answers, and reads a few, for each round of the job's work.
TEST_P(BadPeers, ASlowReaderCostsOnlyThatLink) {
  const auto peer = dial();
  const std::string request = costly_request(*peer);
  for (int round = 0; round < 200 && !peer->ending && !HasFailure(); ++round) {
    for (int count = 0; count < 32; ++count) peer->send(request);
    expect_the_job_works();
    for (std::size_t count = 0, bytes = 0; count < 8 && bytes < mib; ++count) {
      bytes += peer->receive().value_or("").size();
    }
  }
  EXPECT_TRUE(peer->ending);
}

INSTANTIATE_TEST_SUITE_P(
    OnAHead, BadPeers,
    ::testing::Combine(::testing::Values("control", "store", "worker", "relay"),
                       ::testing::Values("local", "tcp")),
    [](const auto& each) { return std::get<0>(each.param) + '_' + std::get<1>(each.param); });

}  // namespace
}  // namespace tuned::testing
