#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <atomic>

#include "net/relay/relay_server.hpp"
#include "tests/net/ends.hpp"

namespace tuned::net {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// A port whose connections are accepted by the kernel, and then hear nothing.
class SilentPort {
 public:
  SilentPort() {
    sockaddr_in place{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof place;
    auto* generic = reinterpret_cast<sockaddr*>(&place);
    EXPECT_EQ(::bind(socket_.get(), generic, size), 0);
    EXPECT_EQ(::listen(socket_.get(), 8), 0);
    ::getsockname(socket_.get(), generic, &size);
    address = "127.0.0.1:" + std::to_string(ntohs(place.sin_port));
  }

  [[nodiscard]] int take_connections() const {
    int count = 0;
    while (Fd(::accept(socket_.get(), nullptr, nullptr))) ++count;
    return count;
  }

  std::string address;

 private:
  Fd socket_{::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
};

/// A RelayServer that admits the meeting's guest, and whose invitations its host answers.
class Relayed : public ::testing::Test {
 protected:
  Relayed() {
    thread_.call([this] {
      listener_.emplace(
          thread_.loop(),
          Listener::Options{
              .keys = KeyPair::generate(),
              .listen = "127.0.0.1:0",
              .heartbeats = true,
              .admit = [this](const Key& key) { return is_guest(key) || board_.expects(key); },
              .on_link =
                  [this](const std::shared_ptr<Link>& link, const Key& key) {
                    is_guest(key) ? board_.on_caller(link, key) : board_.on_listener(link, key);
                  }});
    });
    meeting.endpoint.relay = std::make_shared<Endpoint>(listener_->endpoint());
  }

  ~Relayed() override {
    thread_.call([this] {
      board_.close();
      listener_.reset();
    });
  }

  /// The host's end of the call for which it was last invited.
  std::shared_ptr<End> answer(int invitation) {
    return std::make_shared<End>(answer_call(meeting.hosting.loop(), relay(), pass(invitation)))
        ->start();
  }

  Key pass(int invitation) {
    EXPECT_TRUE(testing::eventually([&] { return invitations >= invitation; }));
    Key last;
    thread_.call([&] { last = pass_; });
    return last;
  }

  [[nodiscard]] const Endpoint& relay() const { return *meeting.endpoint.relay; }

  void cut_off_guest() {
    thread_.call([this] { board_.cut_off(meeting.guest.public_key); });
  }

  Meeting meeting{"127.0.0.1:0"};
  std::atomic<int> invitations = 0;

 private:
  [[nodiscard]] bool is_guest(const Key& key) const { return key == meeting.guest.public_key; }

  void invite(const RelayServer::Invitation& invitation) {
    if (invitation.listener != meeting.host.public_key) {
      return board_.refuse(invitation.pass.public_key);
    }
    pass_ = invitation.pass.secret_key;
    ++invitations;
  }

  Key pass_;
  LoopThread thread_{"relay"};
  RelayServer board_{thread_.loop(), [this](const auto& invitation) { invite(invitation); }};
  std::optional<Listener> listener_;
};

TEST_F(Relayed, IsNotUsedWhereTheListenerAnswersNorWhenThatLinkEnds) {
  const auto guest = meeting.dial();
  guest->link->send("hello", Flush::now);
  const auto host = meeting.accept()->start();
  EXPECT_THAT(host->frames(1), ElementsAre("hello"));
  host->link->close();
  EXPECT_THAT(guest->reason(), HasSubstr("closed"));
  EXPECT_EQ(invitations, 0);
}

TEST_F(Relayed, DeliversOnceWhatWasSentBeforeTheDirectLinkWasRefused) {
  meeting.stop_listening();
  const auto guest = meeting.dial();
  for (const char* text : {"one", "", "three"}) guest->link->send(text, Flush::now);
  const auto host = answer(1);
  EXPECT_FALSE(host->link->is_local() || guest->link->is_local());
  EXPECT_THAT(host->frames(3), ElementsAre("one", "", "three"));
  host->link->send("last", Flush::now);
  host->link->close();
  static_cast<void>(guest->reason());
  EXPECT_THAT(guest->frames(), ElementsAre("last"));
}

TEST_F(Relayed, ASilentHostIsWaitedForOnlyOnce) {
  const SilentPort port;
  meeting.endpoint.address = port.address;
  for (const int call : {1, 2}) {
    const auto guest = meeting.dial();
    guest->link->send("hello", Flush::now);
    EXPECT_THAT(answer(call)->frames(1), ElementsAre("hello"));
  }
  EXPECT_EQ(port.take_connections(), 1);
}

TEST_F(Relayed, APassIsGoodOnceAndACallEndsWithItsCallersKey) {
  meeting.endpoint.address.clear();
  const auto guest = meeting.dial();
  guest->link->send("hello", Flush::now);
  const auto host = answer(1);
  ASSERT_THAT(host->frames(1), ElementsAre("hello"));
  EXPECT_EQ(answer(1)->reason(), key_refused);
  cut_off_guest();
  EXPECT_THAT(host->reason(), HasSubstr("closed"));
  EXPECT_THAT(guest->reason(), HasSubstr("closed"));
}

TEST_F(Relayed, AnEndThatDoesNotReadHoldsTheOtherBackAndLosesNothing) {
  meeting.endpoint.address.clear();
  const auto guest = meeting.dial();
  const std::string large = random_bytes(3 * relay_window_bytes);
  for (const std::string& frame : {large, std::string("after")})
    guest->link->send(frame, Flush::now);
  const auto host = std::make_shared<End>(answer_call(meeting.hosting.loop(), relay(), pass(1)));
  EXPECT_FALSE(guest->link->drain(std::chrono::milliseconds(200)));
  host->start();
  // While its own loop stands still, as a worker's does between an answer and the next call.
  meeting.dialling.call([&] { EXPECT_TRUE(guest->link->drain(testing::patience)); });
  EXPECT_TRUE(host->frames(2) == std::vector<std::string>({large, "after"}));
}

TEST_F(Relayed, AnEndThatIgnoresTheWindowLosesItsCall) {
  const std::string piece = 'P' + std::string(max_piece_bytes - 1, 'x');
  const auto flood = [&](const KeyPair& keys, const Key& first) {
    const auto end = std::make_shared<End>(dial(meeting.hosting.loop(), relay(), keys))->start();
    end->link->send(first, Flush::now);
    for (std::size_t sent = 0; sent < 3 * relay_window_bytes; sent += piece.size()) {
      end->link->send(piece, Flush::now);
    }
    return end->reason();
  };
  const auto never_read = dial(meeting.dialling.loop(), relay(), meeting.guest);
  never_read->send(meeting.host.public_key, Flush::now);
  EXPECT_THAT(flood(KeyPair::from_secret(pass(1)), piece), HasSubstr("closed"));
  // And a caller whose listener has not come yet.
  EXPECT_THAT(flood(meeting.guest, meeting.host.public_key), HasSubstr("closed"));
}

TEST_F(Relayed, WhereNeitherWayLeadsThereTheReasonNamesBoth) {
  EXPECT_EQ(meeting.dial_as(KeyPair::generate())->reason(), key_refused);
  meeting.stop_listening();
  meeting.endpoint.public_key = KeyPair::generate().public_key;
  const std::string reason = meeting.dial()->reason();
  EXPECT_THAT(reason, HasSubstr(meeting.endpoint.address));
  EXPECT_THAT(reason, HasSubstr("nor can the relay"));
}

}  // namespace
}  // namespace tuned::net
