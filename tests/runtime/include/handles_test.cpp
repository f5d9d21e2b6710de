// Refs and other handles as arguments and inside values, on a real cluster.
#include <gtest/gtest.h>

#include <cstdint>
#include <numeric>

#include "tests/runtime/include/round_trip.hpp"

namespace tuned::test {
namespace {

using Numbers = std::vector<int>;

int sum(std::span<const int> numbers) { return std::accumulate(numbers.begin(), numbers.end(), 0); }

TEST(RefArguments, ARefFitsEveryParameterThatItsValueWould) {
  const Cluster cluster = connect();
  const auto numbers = cluster.put(Numbers{1, 2, 3});
  const std::vector<Future<int>> sums{
      cluster.submit({}, sum, numbers),
      cluster.submit(
          {}, [](const Numbers& n) { return sum(n); }, numbers),
      cluster.submit(
          {}, [](Numbers&& n) { return sum(n); }, numbers),
      cluster.submit(
          {}, [](const auto& n) { return sum(n); }, numbers),
      cluster.submit(
          {}, [](const std::optional<Numbers>& n) { return sum(*n); }, numbers),
      cluster.submit(
          {}, [](const Ref<Numbers>& n) { return sum(n.get()); }, numbers)};
  EXPECT_EQ(get_all(sums), Numbers(6, 6));

  const auto length = [](std::string_view text) { return text.size(); };
  EXPECT_EQ(cluster.submit({}, length, cluster.put(std::string("four"))).get(), 4);
  const auto last = [](std::span<const std::string> words) { return words.back(); };
  EXPECT_EQ(cluster.submit({}, last, cluster.put(std::vector<std::string>{"a", "z"})).get(), "z");
  const auto second = [](std::span<const bool> flags) { return flags[1]; };
  EXPECT_TRUE(cluster.submit({}, second, cluster.put(std::vector{false, true})).get());
}

TEST(RefArguments, AViewIsAlignedAndIsNotACopy) {
  const auto numbers = connect().put(std::vector<long double>{1, 2, 3});
  const std::span<const long double> view = numbers.view();
  ASSERT_EQ(view.size(), 3);
  EXPECT_EQ(view[2], 3);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(view.data()) % alignof(long double), 0);
  const std::string_view stored = detail::object_bytes(*detail::Access::of(numbers));
  EXPECT_EQ(static_cast<const void*>(view.data() + view.size()), stored.data() + stored.size());
}

TEST(RefArguments, AValueIsDecodedOnceAndATemporaryHandleGivesACopy) {
  const Cluster cluster = connect();
  const auto numbers = cluster.put(Numbers{1, 2});
  EXPECT_EQ(&numbers.get(), &numbers.get());
  EXPECT_EQ(*cluster.put(std::make_unique<int>(5)).get(), 5);
}

struct Keeper {
  const Numbers& numbers;
  Ref<Numbers> handle;
  int total() const { return sum(numbers) + sum(handle.view()); }
  using Methods = tuned::Methods<&Keeper::total>;
};

TEST(RefArguments, AnActorMayKeepAReferenceToARefsValue) {
  const Cluster cluster = connect();
  const auto keeper =
      cluster.spawn<Keeper>({}, cluster.put(Numbers(1000, 1)), cluster.put(Numbers(10, 2)));
  EXPECT_EQ(keeper.call<&Keeper::total>().get(), 1020);
}

struct Kit {
  std::vector<Actor<Keeper>> actors;
  std::optional<Ref<Numbers>> numbers;
  PlacementGroup group;
};

TEST(HandlesInValues, TheyWorkAfterAJourneyThereAndBack) {
  const Cluster cluster = connect();
  const auto numbers = cluster.put(Numbers{1, 2});
  const Kit kit{{cluster.spawn<Keeper>({}, numbers, numbers)},
                numbers,
                cluster.reserve({.bundles = {{.memory_bytes = 1024}}})};
  const Kit back = cluster
                       .submit(
                           {}, [](const Kit& same) { return same; }, kit)
                       .get();
  EXPECT_EQ(back.actors.at(0).call<&Keeper::total>().get(), 6);
  EXPECT_EQ(back.numbers.value().get(), (Numbers{1, 2}));
  EXPECT_NO_THROW(back.group.ready().get());
}

}  // namespace
}  // namespace tuned::test
