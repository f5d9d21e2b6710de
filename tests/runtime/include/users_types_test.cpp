// Written as by someone who already uses cereal, with its own headers and archives beside ours.
#include <gtest/gtest.h>

#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/valarray.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

#include "tests/runtime/include/round_trip.hpp"

namespace {

using tuned::test::bytes_of;
using tuned::test::is_refused;
using tuned::test::round_trip;

struct Tree {
  std::string name;
  std::vector<Tree> children;
  std::map<int, std::pair<int, int>> marks{};
  bool operator==(const Tree&) const = default;
  void serialize(auto& archive) { archive(CEREAL_NVP(name), children) & marks; }
};

struct Free {
  int grid[2][2]{};
};
void serialize(auto& archive, Free& value) { archive(value.grid); }

class Split {
 public:
  Split() = default;
  explicit Split(std::vector<float> numbers) : numbers_(std::move(numbers)) {}
  bool operator==(const Split&) const = default;

 private:
  friend cereal::access;
  void save(auto& archive) const {
    archive << cereal::make_size_tag(numbers_.size());
    archive << cereal::binary_data(numbers_.data(), numbers_.size() * sizeof(float));
  }
  void load(auto& archive) {
    std::size_t count = 0;
    archive >> cereal::make_size_tag(count);
    numbers_.resize(count);
    archive >> cereal::binary_data(numbers_.data(), count * sizeof(float));
  }
  std::vector<float> numbers_;
};

struct Minimal {
  std::string text;
  template <class Archive>
  std::string save_minimal(const Archive& /*archive*/) const {
    return text;
  }
  template <class Archive>
  void load_minimal(const Archive& /*archive*/, const std::string& saved) {
    text = saved;
  }
};

template <int>
struct Versioned {
  std::uint32_t seen = 99;
  void save(auto& /*archive*/, std::uint32_t /*version*/) const {}
  void load(auto& /*archive*/, std::uint32_t version) { seen = version; }
};

struct Derived : Tree {
  int extra = 0;
  void serialize(auto& archive) { archive(cereal::base_class<Tree>(this), extra); }
};

}  // namespace

CEREAL_CLASS_VERSION(Versioned<3>, 3)

namespace {

Tree tree() { return {"root", {{"leaf", {}}, {"branch", {{"twig", {}}}}}, {{1, {2, 3}}}}; }

TEST(UsersTypes, AMemberSerializeIsEnoughEvenForARecursiveType) {
  EXPECT_TRUE(round_trip(tree()) == tree());
}

TEST(UsersTypes, FreeSplitAndMinimalFunctionsWork) {
  EXPECT_EQ(round_trip(Free{{{1, 2}, {3, 4}}}).grid[1][0], 3);
  EXPECT_TRUE(round_trip(Split({1, 2})) == Split({1, 2}));
  EXPECT_EQ(round_trip(Minimal{"short"}).text, "short");
}

TEST(UsersTypes, ASizeTagIsCheckedBeforeTheUsersCodeAllocates) {
  EXPECT_TRUE(is_refused<Split>(bytes_of(std::uint64_t{1} << 50U)));
}

TEST(UsersTypes, LoadGetsTheVersionThatWasSaved) {
  EXPECT_EQ(round_trip(std::vector<Versioned<3>>(5)).at(4).seen, 3);
  EXPECT_EQ(round_trip(Versioned<0>{}).seen, 0);
}

// Otherwise two threads that send their first values at once would both change cereal's table.
TEST(UsersTypes, AClassWithoutAVersionNumberIsKnownToCerealFromTheStart) {
  const auto& known = cereal::detail::StaticObject<cereal::detail::Versions>::getInstance().mapping;
  EXPECT_TRUE(known.contains(typeid(Versioned<1>).hash_code()));
  EXPECT_EQ(round_trip(Versioned<1>{}).seen, 0);
}

TEST(UsersTypes, ABaseClassTravelsWithItsDerivedClass) {
  const Derived arrived = round_trip(Derived{tree(), 7});
  EXPECT_EQ(arrived.name, "root");
  EXPECT_EQ(arrived.extra, 7);
}

TEST(UsersTypes, OneOfCerealsOwnHeadersAddsAType) {
  EXPECT_EQ(round_trip(std::valarray<int>{1, 2, 3}).sum(), 6);
}

TEST(UsersTypes, CerealsOtherArchivesWorkAsBeforeAndGainNothing) {
  std::stringstream stream;
  cereal::BinaryOutputArchive{stream}(tree());
  Tree loaded;
  cereal::BinaryInputArchive{stream}(loaded);
  EXPECT_TRUE(loaded == tree());

  using cereal::traits::is_output_serializable;
  static_assert(!is_output_serializable<std::filesystem::path, cereal::BinaryOutputArchive>::value);
  static_assert(!is_output_serializable<tuned::Resources, cereal::BinaryOutputArchive>::value);
}

}  // namespace
