#include "runtime/client/channels/channel_queue.hpp"

#include <gtest/gtest.h>

namespace tuned::runtime {
namespace {

using proto::ChannelReply;

ChannelQueue::Request by(std::uint64_t caller, std::uint64_t ticket, std::size_t ahead = 0) {
  return {.ticket = {ChannelQueue::Caller{caller}, ticket}, .call = ticket, .ahead = ahead};
}

TEST(ChannelQueue, ACloseWaitsForTheValuesThatAreSentOnCredit) {
  ChannelQueue queue(10);
  queue.on_send(by(1, 1, 4), {"a"});
  EXPECT_EQ(queue.advance().at(0).message.credit(), 4U);
  queue.on_close(by(2, 2));
  EXPECT_TRUE(queue.advance().empty());
  queue.on_send_on_credit(by(1, 1).ticket, {"b"});
  queue.on_caller_lost(ChannelQueue::Caller{1});
  EXPECT_EQ(queue.advance().at(0).request.call, 2U);
  EXPECT_EQ(queue.values().size(), 2U);
}

TEST(ChannelQueue, RoomThatIsOnlyReservedTimesNoSenderOut) {
  ChannelQueue queue(2);
  queue.on_send(by(1, 1, 4), {"a"});
  EXPECT_EQ(queue.advance().at(0).message.credit(), 1U);
  queue.on_send(by(2, 2), {"b"});
  queue.on_withdraw(by(2, 2).ticket);
  EXPECT_TRUE(queue.advance().empty());
  queue.on_release(by(1, 1).ticket);
  EXPECT_EQ(queue.advance().at(0).message.status(), ChannelReply::DONE);
}

TEST(ChannelQueue, NoValueOvertakesTheRestOfABatch) {
  ChannelQueue queue(100);
  for (int i = 0; i < 100; ++i) queue.restore({std::to_string(i)});
  std::uint64_t ticket = 0;
  for (int lent = 0; lent < 2;) {
    queue.on_receive(by(1, ++ticket, 9));
    lent = queue.advance().at(0).message.values_size();
    ASSERT_TRUE(queue.on_take(by(1, ticket).ticket));
  }
  queue.on_receive(by(2, 1, 9));
  EXPECT_TRUE(queue.advance().empty());
  queue.on_release(by(1, ticket).ticket);
  const ChannelReply reply = queue.advance().at(0).message;
  ASSERT_EQ(reply.values_size(), 1);
  EXPECT_EQ(reply.values(0), std::to_string(ticket));
}

}  // namespace
}  // namespace tuned::runtime
