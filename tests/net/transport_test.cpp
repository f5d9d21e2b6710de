// What holds for one transport only, and the choice between them.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>

#include "net/address.hpp"
#include "net/local/hello.hpp"
#include "net/wire.hpp"
#include "tests/net/ends.hpp"
#include "tests/support/sanitizers.hpp"

namespace tuned::net {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

std::array<Fd, 2> socket_pair() {
  std::array<int, 2> fds{};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds.data()), 0);
  return {Fd(fds[0]), Fd(fds[1])};
}

void write_raw(const Fd& socket, const std::string& bytes) {
  ASSERT_EQ(write(socket.get(), bytes.data(), bytes.size()), std::ssize(bytes));
}

TEST(LocalLink, EachDescriptorArrivesWithItsOwnFrameEvenBehindABacklog) {
  Meeting meeting("");
  const auto near = meeting.dial();
  near->link->send(std::string(1'000'000, 'x'), Flush::now);
  for (off_t size = 1; size <= 20; ++size) {
    const Fd file(memfd_create("passed", MFD_CLOEXEC));
    ASSERT_EQ(ftruncate(file.get(), size), 0);
    near->link->send_with_fd("with", file.get());
    near->link->send("without", Flush::soon);
  }
  const auto far = meeting.accept()->start();
  ASSERT_EQ(far->frames(41).size(), 41U);
  for (std::size_t size = 1; size <= 20; ++size) {
    EXPECT_EQ(lseek(far->fd_of(2 * size - 1), 0, SEEK_END), static_cast<off_t>(size));
    EXPECT_EQ(fcntl(far->fd_of(2 * size - 1), F_GETFD), FD_CLOEXEC);
    EXPECT_EQ(far->fd_of(2 * size), -1);
  }
}

TEST(LocalLink, DrainWritesWithoutTheLoopAndSaysWhenThePeerDoesNotRead) {
  Loop never_run;
  LoopThread reading("reading");
  auto [one, other] = socket_pair();
  const auto link = adopt(never_run, std::move(one));
  link->send(std::string(5'000'000, 'x'), Flush::soon);
  EXPECT_FALSE(link->drain(1ms));
  const auto far = std::make_shared<End>(adopt(reading.loop(), std::move(other)))->start();
  EXPECT_TRUE(link->drain(testing::patience));
  EXPECT_EQ(far->frames(1).at(0).size(), 5'000'000U);
}

TEST(LocalLink, AHeaderThatClaimsTooMuchEndsTheLinkAfterTheFramesBeforeIt) {
  LoopThread thread("reading");
  auto [one, other] = socket_pair();
  write_raw(other, word_text(2) + "ok" + word_text(max_frame_bytes + 1));
  const auto end = std::make_shared<End>(adopt(thread.loop(), std::move(one)))->start();
  EXPECT_THAT(end->reason(), HasSubstr("over the limit"));
  EXPECT_THAT(end->frames(), ElementsAre("ok"));
}

TEST(LocalListener, AHelloMayArriveInPiecesButMayNotBeLarge) {
  Meeting meeting("");
  const std::string greeting =
      word_text(hello_bytes) + make_hello(meeting.endpoint, meeting.guest, protocol_version);
  const Fd slow = connect_local(meeting.endpoint);
  write_raw(slow, greeting.substr(0, 10));

  Fd large = connect_local(meeting.endpoint);
  write_raw(large, word_text(1'000'000) + word_text(protocol_version));
  const auto refused = std::make_shared<End>(adopt(meeting.dialling.loop(), std::move(large)));
  EXPECT_EQ(refused->start()->reason(), reason::garbled);

  write_raw(slow, greeting.substr(10) + word_text(2) + "hi");
  EXPECT_THAT(meeting.accept()->start()->frames(1), ElementsAre("hi"));
}

TEST(LocalListener, WithoutFreeDescriptorsItRestsAndThenAccepts) {
  if (testing::is_sanitized) GTEST_SKIP() << "UBSan needs a descriptor to check a virtual call";
  Loop loop;
  int accepted = 0;
  const Listener listener(loop, {.keys = KeyPair::generate(),
                                 .admit = [](const Key&) { return true; },
                                 .on_link = [&](const auto&, const Key&) { ++accepted; }});
  const auto link = dial(loop, listener.endpoint(), KeyPair::generate());
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
  const rlimit none{3, before.rlim_max};  // The standard streams take these.
  bool is_over = false;
  loop.after(100ms, [&] { is_over = true; });
  int turns = 0;
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  for (; !is_over; ++turns) loop.run_once();
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
  EXPECT_LT(turns, 20);
  EXPECT_EQ(accepted, 0);
  while (accepted == 0) loop.run_once();
}

TEST(Dial, PrefersTheUnixSocketButNotThatOfAnotherUser) {
  Meeting meeting("127.0.0.1:0", true);
  EXPECT_TRUE(meeting.dial()->link->is_local());
  EXPECT_TRUE(meeting.accept()->link->is_within_process());
  ++meeting.endpoint.uid;
  EXPECT_FALSE(meeting.dial()->link->is_local());
  EXPECT_FALSE(meeting.accept()->link->is_local());
  meeting.endpoint.address.clear();
  EXPECT_THAT(meeting.dial()->reason(), HasSubstr("cannot connect"));
}

TEST(Dial, ABadAddressArrivesAsTheReason) {
  Meeting meeting("127.0.0.1:0");
  meeting.endpoint.address = "no port";
  EXPECT_THAT(meeting.dial()->reason(), HasSubstr("\"no port\" is not an address"));
}

TEST(TcpListener, HostNamesWorkAtBothEnds) {
  Meeting meeting("localhost:0");
  EXPECT_THAT(meeting.endpoint.address, StartsWith("localhost:"));
  EXPECT_EQ(meeting.endpoint.local_name, "");
  meeting.dial_as(meeting.guest, {.heartbeats = true})->link->send("hi", Flush::now);
  EXPECT_THAT(meeting.accept()->start()->frames(1), ElementsAre("hi"));
}

TEST(TcpListener, APortInUseIsNamedAndIsFreeAsSoonAsItsListenerIsGone) {
  Meeting first("127.0.0.1:0");
  const std::string address = first.endpoint.address;
  const auto near = first.dial();
  const auto far = first.accept();
  EXPECT_THAT(
      [&] { const Meeting second(address); },
      ThrowsMessage<std::runtime_error>(HasSubstr(address + ": the port is already in use")));
  first.stop_listening();
  EXPECT_EQ(Meeting(address).endpoint.address, address);
}

TEST(Address, ReadsWhatItWrites) {
  for (const char* text : {"10.0.0.5:7000", "[::1]:1", "gpu-2.example:65535", "0.0.0.0:0"}) {
    EXPECT_EQ(Address::parse(text).text(), text);
  }
  EXPECT_EQ(Address::parse("[::1]:80").host, "::1");
  EXPECT_EQ(own_host_towards({"127.0.0.1", 1}), "127.0.0.1");
}

TEST(Address, SaysWhatIsWrong) {
  for (const char* text : {"", "host", ":80", "host:", "host:65536", "host:-1", "host:8x", "::1:80",
                           "[::1]", "a;b:80", "[f%eth0]:1"}) {
    EXPECT_THAT([&] { return Address::parse(text); },
                ThrowsMessage<std::invalid_argument>(HasSubstr("HOST:PORT")))
        << text;
  }
}

TEST(Keys, SurviveBeingWrittenDown) {
  const KeyPair keys = KeyPair::generate();
  EXPECT_EQ(KeyPair::from_secret(from_hex(to_hex(keys.secret_key)).value()).public_key,
            keys.public_key);
  EXPECT_THROW(std::ignore = KeyPair::from_secret("short"), std::invalid_argument);
  for (const char* digits : {"a", "abc", "zz", "00 1"}) EXPECT_FALSE(from_hex(digits)) << digits;
}

}  // namespace
}  // namespace tuned::net
