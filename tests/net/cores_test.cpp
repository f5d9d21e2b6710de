#include "net/thread.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace tuned::net {
namespace {

TEST(SideBySide, DoesEachPartOnce) {
  for (const std::size_t count : {0U, 1U, 2U, 1000U}) {
    std::vector<int> calls(count);
    side_by_side(count, [&calls](std::size_t index) { ++calls[index]; });
    EXPECT_EQ(calls, std::vector<int>(count, 1));
  }
}

TEST(SideBySide, EndsAllPartsAndThrowsTheFirstError) {
  std::vector<int> calls(100);
  const auto work = [&calls](std::size_t index) {
    ++calls[index];
    if (index % 10 == 7) throw std::runtime_error(std::to_string(index));
  };
  EXPECT_THAT([&] { side_by_side(calls.size(), work); },
              testing::ThrowsMessage<std::runtime_error>(testing::StrEq("7")));
  EXPECT_THAT(calls, testing::Each(1));
}

}  // namespace
}  // namespace tuned::net
