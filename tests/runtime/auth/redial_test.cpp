#include "runtime/auth/redial.hpp"

#include <gtest/gtest.h>

namespace tuned::runtime {
namespace {

using namespace std::chrono_literals;
using Loss = Redial::Loss;

const Redial::Time start{};
const net::CloseReason::Kind cut = net::CloseReason{}.kind;
constexpr net::CloseReason::Kind refused_key = net::CloseReason::Kind::refused_key;

TEST(Redial, TheTimeoutRunsFromTheFirstLostLinkUntilTheHeadIsBack) {
  Redial redial(Redial::Policy{.timeout = 10s});
  EXPECT_FALSE(redial.on_greeted());
  EXPECT_EQ(redial.on_closed(cut, start), Loss::now_away);
  EXPECT_EQ(redial.on_closed(cut, start + 9s), Loss::still_away);
  EXPECT_FALSE(redial.has_timed_out(start + 9s));
  EXPECT_TRUE(redial.has_timed_out(start + 10s));
  EXPECT_TRUE(redial.on_greeted());
  EXPECT_FALSE(redial.has_timed_out(start + 1h));
}

TEST(Redial, ThePolicySaysWhichLossesAreForGood) {
  EXPECT_EQ(Redial(Redial::Policy{.head_may_return = false}).on_closed(cut, start), Loss::for_good);
  EXPECT_EQ(Redial().on_closed(refused_key, start), Loss::for_good);
  Redial node(Redial::Policy{.retries_first_link = false, .retries_refused_key = true});
  EXPECT_EQ(node.on_closed(cut, start), Loss::for_good);
  node.on_accepted();
  EXPECT_EQ(node.on_closed(refused_key, start), Loss::now_away);
}

}  // namespace
}  // namespace tuned::runtime
