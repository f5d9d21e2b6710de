// Structs without a `serialize`: each arrives whole, or is known not to travel.
#include <gtest/gtest.h>

#include <any>
#include <atomic>
#include <cereal/types/base_class.hpp>
#include <mutex>
#include <thread>

#include "tests/runtime/include/round_trip.hpp"

namespace tuned::test {
namespace {

using detail::Travels;

template <class T>
std::string shape_of() {
  return detail::shape_of_all(detail::List<T>{});
}

template <class Member>
struct Only {
  Member member;
};

template <class Member>
struct Between {
  int before = 0;
  Member member;
  std::string after;
};

/// Asking must not be a compile error either, wherever the member stands.
template <class... Members>
constexpr bool none_travels = (!(Travels<Only<Members>> || Travels<Between<Members>>)&&...);

struct Empty {
  bool operator==(const Empty&) const = default;
};

struct Point {
  int x = 1;
  double y = 2;
  bool operator==(const Point&) const = default;
};

struct ListedPoint {
  int x = 1;
  double y = 2;
  void serialize(auto& archive) { archive(x, y); }
};

struct Record {
  std::optional<int> maybe = 5;
  Empty nothing;
  Point point;
  std::string name = "default";
  std::vector<int> numbers{1, 2};
  std::map<std::string, std::optional<Point>> points;
  std::variant<int, Point> either;
  std::array<Point, 2> ends;
  std::tuple<int> single;
  std::chrono::seconds time{};
  mutable bool flag = false;
  bool operator==(const Record&) const = default;
};

struct Forest;
struct Tree {
  int value = 0;
  std::vector<Tree> children;
  std::vector<Forest> forests;
};
struct Forest {
  std::vector<std::unique_ptr<Tree>> trees;
};

struct Incomplete;
union Either {
  int whole;
  float real;
};
struct AnonymousUnion {
  int kind;
  union {
    int whole;
    float real;
  };
};
struct OnlyAnonymousUnion {
  union {
    int whole;
    float real;
  };
};
struct Bits {
  unsigned low : 4;
  unsigned high : 4;
};
struct LoneBit {
  std::map<int, int> before;
  int bit : 2;
};
struct [[gnu::packed]] Packed {
  char kind;
  int size;
};
struct Derived : Point {
  int z;
};
struct AddsNothing : Point {};
struct Tagged : Empty {
  int number;
};
int shared_number = 0;
struct BoundReference {
  int before = 0;
  int& number = shared_number;
};
struct BadLeaf {
  std::vector<BadLeaf> children;
  int* pointer;
};
struct OnlyLoads {
  int number;
  void load(auto& archive) { archive(number); }
};
struct ShowsHalf {
  int shown;
  int hidden;
};

}  // namespace
}  // namespace tuned::test

template <>
struct std::tuple_size<tuned::test::ShowsHalf> : std::integral_constant<std::size_t, 1> {};

namespace tuned::test {
namespace {

static_assert(none_travels<int*, const char*, void (*)(), int Point::*, std::string_view,
                           std::span<int>, std::reference_wrapper<int>>);
static_assert(none_travels<int&, const int&, int&&, const int, const Point, volatile int>);
static_assert(none_travels<int[2], int[2][2], Point[2], std::string[2], char[1'000'000]>);
static_assert(none_travels<std::atomic<int>, std::mutex, std::thread, std::any,
                           std::function<void()>, Cluster, Future<int>>);
static_assert(none_travels<std::unique_ptr<Incomplete>, std::shared_ptr<Incomplete>,
                           std::shared_ptr<void>, std::shared_ptr<std::exception>>);
static_assert(none_travels<Either, AnonymousUnion, OnlyAnonymousUnion, Bits, LoneBit>);
#ifndef __clang__  // Clang binds a reference to a packed member itself, so there it travels.
static_assert(none_travels<Packed>);
#endif
static_assert(none_travels<Derived, AddsNothing, Tagged, BoundReference, BadLeaf, OnlyLoads,
                           ShowsHalf, std::vector<Bits>>);
static_assert(Travels<Between<Ref<Incomplete>>> && Travels<Between<Actor<Incomplete>>>);

TEST(Aggregates, EveryMemberArrivesAndNoDefaultStays) {
  const Record record{.maybe = std::nullopt,
                      .point = {3, 4},
                      .name = "",
                      .numbers = {7},
                      .points = {{"a", Point{5, 6}}, {"b", std::nullopt}},
                      .either = Point{7, 8},
                      .ends = {{{9, 10}, {11, 12}}},
                      .single = {13},
                      .time = std::chrono::seconds(14),
                      .flag = true};
  EXPECT_TRUE(round_trip(record) == record);
}

TEST(Aggregates, EmptyOnesKeepTheirNumber) {
  EXPECT_EQ(bytes_of(Empty{}), "");
  EXPECT_EQ(round_trip(std::vector<Only<Empty>>(3)).size(), 3U);
}

TEST(Aggregates, TheyMayHoldTheirOwnTypeAndWhatCannotBeCopied) {
  Tree tree;
  tree.children.emplace_back().forests.emplace_back().trees.push_back(std::make_unique<Tree>());
  tree.children[0].forests[0].trees[0]->value = 7;
  EXPECT_EQ(round_trip(tree).children.at(0).forests.at(0).trees.at(0)->value, 7);
  EXPECT_NE(shape_of<Tree>(), shape_of<Forest>());
}

TEST(Aggregates, ALargeMemberIsNoObstacle) {
  using Frame = Between<std::array<char, 1'000'000>>;
  const auto frame = std::make_unique<Frame>();
  frame->member.back() = 'z';
  EXPECT_EQ(round_trip(*frame).member.back(), 'z');
}

struct Cached {
  int kept = 0;
  int cache = 0;
  void serialize(auto& archive) { archive(kept); }
};

TEST(Aggregates, ASerializeWinsAlsoInAMember) {
  const Cached arrived = round_trip(Only<Cached>{{1, 2}}).member;
  EXPECT_EQ(arrived.kept, 1);
  EXPECT_EQ(arrived.cache, 0);
}

struct Path : Point {
  Point ends[2];
  void serialize(auto& archive) { archive(cereal::base_class<Point>(this), CEREAL_NVP(ends)); }
};

TEST(Aggregates, ASerializeMayListThemAsMembersAndAsItsBase) {
  const Path arrived = round_trip(Path{{3, 4}, {{5, 6}, {7, 8}}});
  EXPECT_EQ(arrived.y, 4);
  EXPECT_TRUE(arrived.ends[1] == (Point{7, 8}));
}

TEST(Aggregates, RemovingASerializeThatListsAllChangesNeitherBytesNorShape) {
  EXPECT_EQ(bytes_of(Point{3, 4}), bytes_of(ListedPoint{3, 4}));
  EXPECT_EQ(shape_of<Point>(), shape_of<ListedPoint>());
}

TEST(Aggregates, TheShapeShowsAnotherMember) {
  EXPECT_NE(shape_of<Between<int>>(), shape_of<Between<float>>());
  EXPECT_NE(shape_of<Only<std::vector<Only<int>>>>(), shape_of<Only<std::vector<Only<float>>>>());
}

TEST(Aggregates, TooFewOrTooManyBytesAreRefused) {
  EXPECT_TRUE(is_refused<Point>(bytes_of(Point{}).substr(1)));
  EXPECT_TRUE(is_refused<Point>(bytes_of(Point{}) + 'x'));
}

struct Walker {
  Point at;
  Point move(const Only<Ref<Point>>& step) { return at = {at.x + step.member.get().x, at.y}; }
  using Methods = tuned::Methods<&Walker::move>;
};

TEST(Aggregates, TheyAreArgumentsResultsAndObjects) {
  const Cluster cluster = connect();
  const auto walker = cluster.spawn<Walker>({}, Point{10, 20});
  const Only<Ref<Point>> step{cluster.put(Point{5, 0})};
  EXPECT_TRUE(walker.call<&Walker::move>(step).get() == (Point{15, 20}));
}

}  // namespace
}  // namespace tuned::test
