#include <gmock/gmock.h>

#include "net/relay/cut_detector.hpp"
#include "runtime/node/node_drain.hpp"

namespace tuned {
namespace {

using namespace std::chrono_literals;
using net::CutDetector;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

/// How long it takes to be found cut, or `limit`. `sample` gets the time so far.
template <class Sample>
std::chrono::milliseconds time_to_cut(CutDetector& detector, std::chrono::milliseconds limit,
                                      bool relay_answers, const Sample& sample) {
  for (auto now = detector.period(); now < limit; now += detector.period()) {
    const CutDetector::State state = detector.on_sample(sample(now));
    if (state == CutDetector::State::cut) return now;
    if (state == CutDetector::State::in_doubt && relay_answers) detector.on_relay_answered();
  }
  return limit;
}

net::TcpActivity silent(std::chrono::milliseconds /*now*/) { return {.segments_in = 5}; }

TEST(CutDetector, FindsASilentLinkAfterHalfTheNodeTimeoutAndWithinAllOfIt) {
  for (const auto timeout : {4s, 10s, 30s}) {
    CutDetector detector(timeout);
    const auto time = time_to_cut(detector, 1h, true, silent);
    EXPECT_GE(time, timeout / 2);
    EXPECT_LT(time, timeout);
  }
}

TEST(CutDetector, FindsOneThatIsCutInOneDirection) {
  CutDetector detector(30s);
  const auto unheard = [](std::chrono::milliseconds now) {
    return net::TcpActivity{.segments_in = static_cast<std::uint32_t>(now / 1s),
                            .retransmissions = 1 + static_cast<int>(now / 4s),
                            .since_last_ack = now};
  };
  EXPECT_LT(time_to_cut(detector, 1h, true, unheard), 30s);
}

TEST(CutDetector, ALinkThatCarriesOnlyKeepaliveProbesIsHealthy) {
  CutDetector detector(2s);
  const auto probed = [](std::chrono::milliseconds now) {
    return net::TcpActivity{.segments_in = static_cast<std::uint32_t>(now / 1100ms),
                            .since_last_ack = now};
  };
  EXPECT_EQ(time_to_cut(detector, 1h, true, probed), 1h);
}

TEST(CutDetector, AHostThatNobodyReachesIsNoCutNorIsItsLinkBeforeTcpHasTriedAgain) {
  CutDetector detector(30s);
  const auto after_tries = [](int count) {
    return [count](std::chrono::milliseconds /*now*/) {
      return net::TcpActivity{.segments_in = 5, .retransmissions = count, .since_last_ack = 1min};
    };
  };
  EXPECT_EQ(time_to_cut(detector, 50s, false, after_tries(8)), 50s);
  EXPECT_EQ(time_to_cut(detector, 40s, true, after_tries(8)), 40s);
  EXPECT_LT(time_to_cut(detector, 40s, true, after_tries(9)), 3s);
}

TEST(NodeDrain, ActorsEndOnlyWhenLeasesAreGoneAndAllHaveFinishedTheirCalls) {
  runtime::NodeDrain drain;
  drain.on_actor_started("one");
  drain.on_actor_started("two");
  EXPECT_FALSE(drain.on_second().moves_objects);
  EXPECT_THAT(drain.on_begin().ask_to_finish, IsEmpty());
  EXPECT_THAT(drain.on_leases_gone().ask_to_finish, ElementsAre("one", "two"));
  EXPECT_THAT(drain.on_calls_done("one").retire, IsEmpty());
  EXPECT_THAT(drain.on_calls_done("two").retire, ElementsAre("one", "two"));
  EXPECT_TRUE(drain.has_retired("one"));
}

TEST(NodeDrain, IsDoneOnlyAfterAWholeMoveThatBeganWhenNoWorkWasLeft) {
  runtime::NodeDrain drain;
  const runtime::NodeDrain::Actions early = drain.on_begin();
  EXPECT_TRUE(early.moves_objects && !early.closes_store);
  EXPECT_FALSE(drain.on_leases_gone().moves_objects) << "one at a time";
  const runtime::NodeDrain::Actions after_early = drain.on_objects_moved(true);
  EXPECT_TRUE(after_early.moves_objects && after_early.closes_store && !after_early.is_done);
  const runtime::NodeDrain::Actions after_failure = drain.on_objects_moved(false);
  EXPECT_FALSE(after_failure.moves_objects || after_failure.is_done);
  EXPECT_TRUE(drain.on_second().moves_objects);
  EXPECT_TRUE(drain.on_objects_moved(true).is_done);
}

}  // namespace
}  // namespace tuned
