#include "runtime/process/launcher/memory_watch.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <string_view>
#include <vector>

#include "net/fd.hpp"
#include "runtime/node/workers/ending.hpp"
#include "runtime/proto/convert.hpp"
#include "tests/support/eventually.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::runtime {
namespace {

constexpr std::size_t mib = std::size_t{1} << 20U;
constexpr std::size_t block = 32 * mib;
constexpr std::size_t limit = block * 7 / 4;

/// This process, with one block of its own.
class TreeMemory : public ::testing::Test {
 protected:
  void TearDown() override {
    for (const pid_t child : children) {
      ::kill(child, SIGKILL);
      ::waitpid(child, nullptr, 0);
    }
  }

  static int stay(void* /*nothing*/) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    return ::pause();
  }

  void fork(bool writes) {
    if (children.emplace_back(::fork()) != 0) return;
    if (writes) std::memset(own.data(), 2, block);
    ::_exit(stay(nullptr));
  }

  static bool is_beyond(std::size_t bytes) { return memory_beyond(::getpid(), bytes).has_value(); }

  std::vector<char> own = std::vector<char>(block, 1);
  std::vector<pid_t> children;
};

TEST_F(TreeMemory, APageThatForksShareCountsOnceUntilTheyWriteIt) {
  for (int child = 0; child < 3; ++child) fork(false);
  EXPECT_TRUE(is_beyond(block));
  EXPECT_FALSE(is_beyond(limit));
  fork(true);
  EXPECT_TRUE(testing::eventually([] { return is_beyond(2 * block); }));
  EXPECT_FALSE(is_beyond(block + limit));
}

TEST_F(TreeMemory, AChildThatRunsInItsParentsMemoryAddsNothing) {
  std::vector<char> stack(mib);
  const pid_t child = ::clone(stay, stack.data() + stack.size(), CLONE_VM | SIGCHLD, nullptr);
  ASSERT_GT(child, 0);
  EXPECT_FALSE(is_beyond(limit));
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
}

TEST_F(TreeMemory, MappedFilesAndSharedMemoryDoNotCount) {
  const testing::TemporaryFolder folder;
  const std::array files{net::Fd(::open((folder / "file").c_str(), O_RDWR | O_CREAT, S_IRWXU)),
                         net::Fd(::memfd_create("object", 0))};
  for (const net::Fd& file : files) {
    ASSERT_EQ(::write(file.get(), own.data(), block), block);
    const void* mapped = ::mmap(nullptr, block, PROT_READ, MAP_PRIVATE, file.get(), 0);
    EXPECT_EQ(std::memcmp(mapped, own.data(), block), 0);
  }
  EXPECT_FALSE(is_beyond(limit));
}

TEST(Ending, OfAWorkerThatWasTooLargeIsACrashAtALimit) {
  const proto::Ending ending =
      describe_exit({.signal = SIGKILL, .excess = MemoryExcess{3 * mib, 2 * mib}}, "", "");
  EXPECT_TRUE(ending.crashed());
  const Error error = from_proto(ending.failure());
  EXPECT_EQ(error.code(), ErrorCode::limit_exceeded);
  EXPECT_TRUE(std::string_view(error.what())
                  .starts_with("was killed at its memory limit of 2 MiB: it used 3 MiB"));
}

}  // namespace
}  // namespace tuned::runtime
