#include "tests/runtime/include/round_trip.hpp"

#include <google/protobuf/duration.pb.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cmath>
#include <limits>

namespace tuned::test {
namespace {

using namespace std::chrono_literals;

/// Runs `property` on 100 values of growing size, the same ones each time.
template <class T, class Property>
void for_samples(const Property& property) {
  for (int size = 0; size < 100; ++size) {
    SCOPED_TRACE(size);
    const rc::Random seed({2024, static_cast<std::uint64_t>(size), 0, 0});
    property(rc::gen::arbitrary<T>()(seed, size / 4).value());
  }
}

template <class... Values>
void expect_same(const Values&... values) {
  const auto expect = [](const auto& value) {
    EXPECT_TRUE(round_trip(value) == value) << typeid(value).name();
  };
  (expect(values), ...);
}

using Mixed =
    std::tuple<bool, std::vector<double>, std::map<std::string, std::vector<std::string>>,
               std::vector<bool>, std::set<std::int64_t>, std::pair<char, std::list<short>>>;

TEST(Values, AnyNestedValueArrivesUnchanged) {
  for_samples<Mixed>([](const Mixed& value) { expect_same(value); });
}

TEST(Values, BytesThatEndEarlyOrLateAreAnError) {
  for_samples<Mixed>([](const Mixed& value) {
    const std::string bytes = bytes_of(value);
    for (std::size_t size = 0; size < bytes.size(); size += 1 + size / 8) {
      ASSERT_TRUE(is_refused<Mixed>(bytes.substr(0, size))) << size;
    }
    EXPECT_TRUE(is_refused<Mixed>(bytes.substr(0, bytes.size() - 1)));
    EXPECT_TRUE(is_refused<Mixed>(bytes + '\0'));
  });
}

TEST(Values, ADamagedByteGivesAValueOrAnErrorAndNothingWorse) {
  int refused = 0;
  for_samples<Mixed>([&](const Mixed& value) {
    const std::string bytes = bytes_of(value);
    for (std::size_t at = 0; at < bytes.size(); at += 1 + at / 8) {
      std::string damaged = bytes;
      damaged[at] = static_cast<char>(~damaged[at]);
      refused += is_refused<Mixed>(damaged) ? 1 : 0;  // Any other exception fails the test.
    }
  });
  EXPECT_GT(refused, 100);
}

TEST(Values, AHugeLengthIsAnErrorAndNotAnAllocation) {
  for (const std::uint64_t length : {1ULL << 40U, 1ULL << 61U, ~0ULL}) {
    const std::string bytes = bytes_of(length) + std::string(64, '\0');
    EXPECT_TRUE(is_refused<std::string>(bytes));
    EXPECT_TRUE(is_refused<std::vector<double>>(bytes));
    EXPECT_TRUE(is_refused<std::vector<std::string>>(bytes));
    EXPECT_TRUE(is_refused<std::list<std::monostate>>(bytes));
    EXPECT_TRUE(is_refused<Variables>(bytes));
  }
}

TEST(Values, ImpossibleSizesFlagsAndIndicesAreErrors) {
  EXPECT_TRUE(is_refused<int>("abc") && is_refused<int>("abcde"));
  EXPECT_TRUE(is_refused<bool>("\2"));
  EXPECT_TRUE((is_refused<std::variant<int, float>>(bytes_of(std::pair(2, 0)))));
  EXPECT_TRUE(is_refused<std::shared_ptr<int>>(bytes_of(std::pair(std::uint64_t{2}, 0))));

  const auto number = std::make_shared<int>(1);
  using OtherTypes = std::pair<std::shared_ptr<int>, std::shared_ptr<std::string>>;
  EXPECT_TRUE(is_refused<OtherTypes>(bytes_of(std::pair(number, number))));
}

TEST(Values, NumbersKeepTheirExtremes) {
  enum class Colour : std::uint8_t { red, blue = 200 };
  expect_same(std::numeric_limits<std::int64_t>::min(), std::numeric_limits<double>::denorm_min(),
              -std::numeric_limits<float>::infinity(), 1.0L / 3, Colour::blue, std::byte{7},
              std::vector<long double>{1, 2}, std::complex<double>(1, -2));
  EXPECT_TRUE(std::isnan(round_trip(std::nan(""))));
  EXPECT_TRUE(std::signbit(round_trip(-0.0)));
}

TEST(Values, TheStandardLibrarysSmallTypesTravel) {
  using Choice = std::variant<std::monostate, int, std::string, int>;
  expect_same(std::string("a\0b", 3), std::u32string(U"wide"), std::filesystem::path("/a b/\xff"),
              1500ms, std::chrono::system_clock::time_point(5h), std::optional<int>(),
              std::optional<std::string>("set"), Choice(), Choice("text"),
              Choice(std::in_place_index<3>, 4), std::tuple(), std::bitset<70>(5) << 66);
}

TEST(Values, EveryStandardContainerTravels) {
  expect_same(std::array{1, 2}, std::array<std::string, 2>{"a", "b"}, std::array<int, 0>{},
              std::deque{1, 2}, std::forward_list{1, 2, 3}, std::multiset{1, 1, 2},
              std::unordered_set{1, 2}, std::unordered_multiset{1, 1},
              std::multimap<int, int>{{1, 3}, {1, 2}}, std::unordered_map<int, bool>{{1, true}},
              std::unordered_multimap<int, int>{{1, 2}, {1, 3}}, std::stack<int>({1, 2}),
              std::queue<int>({1, 2}), std::vector<std::monostate>(3));
  EXPECT_EQ(round_trip(std::priority_queue(std::less<>(), std::vector{1, 9, 4})).top(), 9);
}

TEST(Values, PointersToOneObjectStillShareIt) {
  const auto shared = std::make_shared<const std::string>("one");
  const auto [first, second, watcher, none] = round_trip(
      std::tuple(shared, shared, std::weak_ptr(shared), std::shared_ptr<const std::string>()));
  EXPECT_EQ(*first, "one");
  EXPECT_EQ(first, second);
  EXPECT_EQ(watcher.lock(), first);
  EXPECT_EQ(none, nullptr);

  EXPECT_EQ(*round_trip(std::make_unique<int>(3)), 3);
  EXPECT_EQ(round_trip(std::unique_ptr<int>()), nullptr);
}

TEST(Values, ProtobufMessagesTravel) {
  google::protobuf::Duration message;
  message.set_seconds(90);
  message.set_nanos(5);
  const auto arrived = round_trip(std::vector{message, {}});
  ASSERT_EQ(arrived.size(), 2);
  EXPECT_EQ(arrived[0].seconds(), 90);
  EXPECT_EQ(arrived[0].nanos(), 5);
  EXPECT_EQ(arrived[1].seconds(), 0);
  EXPECT_TRUE(is_refused<google::protobuf::Duration>(bytes_of(std::string("\x08"))));
}

TEST(Values, TunedsOwnStructsTravel) {
  const Resources resources{.cpus = 0.5, .custom = {{"disk", 2}}};
  const auto [actor, task, group, node, actor_info, group_info] = round_trip(std::tuple(
      ActorOptions{.placement = {.bundle = 2}, .env = {.inherit = {}}, .detached = true},
      TaskOptions{.resources = resources, .max_retries = 3},
      GroupOptions{.bundles = {resources}, .strategy = Strategy::spread},
      NodeInfo{.labels = {{"zone", "a"}}}, ActorInfo{.restarts = 4}, GroupInfo{.node_ids = {"n"}}));
  EXPECT_EQ(actor.placement.bundle, 2);
  EXPECT_TRUE(actor.env.inherit.empty()) << "a member's default must not survive";
  EXPECT_TRUE(actor.detached);
  EXPECT_EQ(task.resources.cpus, 0.5);
  EXPECT_EQ(task.max_retries, 3);
  EXPECT_EQ(group.bundles.at(0).custom, resources.custom);
  EXPECT_EQ(group.strategy, Strategy::spread);
  EXPECT_EQ(node.labels.at("zone"), "a");
  EXPECT_EQ(actor_info.restarts, 4);
  EXPECT_EQ(group_info.node_ids.at(0), "n");
}

static_assert(detail::Travels<Mixed>);
static_assert(!detail::Travels<int*> && !detail::Travels<std::vector<std::string_view>>);
static_assert(!detail::Travels<Cluster> && !detail::Travels<Future<int>>);

}  // namespace
}  // namespace tuned::test
