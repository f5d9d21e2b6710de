#include <gmock/gmock.h>

#include "runtime/base/files/file_io.hpp"
#include "runtime/client/objects/object_copies.hpp"

namespace tuned::runtime {
namespace {

class Backups : public ::testing::Test {
 protected:
  BackupFile::Later later() {
    return [this](auto /*delay*/, const std::function<void()>& task) { tasks_.push_back(task); };
  }

  void run_timers() {
    for (; !tasks_.empty(); tasks_.pop_front()) tasks_.front()();
  }

  std::deque<std::function<void()>> tasks_;
};

TEST_F(Backups, AReleasedChunkIsUsedAgainOrElseFreed) {
  const auto file = std::make_shared<BackupFile>(later());
  const std::optional<std::uint64_t> first = file->allot(chunk_bytes);
  if (!first) GTEST_SKIP() << "the disk is nearly full";
  const std::string bytes(chunk_bytes, 'x');
  ASSERT_EQ(::pwrite(file->fd(), bytes.data(), bytes.size(), static_cast<off_t>(*first)),
            std::ssize(bytes));
  const auto first_byte = [&] {
    char byte = 0;
    read_at(file->fd(), *first, &byte, 1);
    return byte;
  };
  file->release(*first, chunk_bytes);
  EXPECT_EQ(file->allot(chunk_bytes), first);
  EXPECT_NE(file->allot(chunk_bytes), first);
  run_timers();
  EXPECT_EQ(first_byte(), 'x');

  file->release(*first, chunk_bytes);
  run_timers();
  EXPECT_EQ(first_byte(), '\0');
}

TEST_F(Backups, KeepTheirBytesWhateverWasFreedBefore) {
  ObjectCopies copies(later());
  std::deque<std::pair<std::string, std::unique_ptr<ObjectCopies::Copy>>> kept;
  for (std::size_t turn = 0; turn < 8; ++turn) {
    std::string bytes(chunk_bytes * (1 + turn % 3) + turn, static_cast<char>('a' + turn));
    auto copy = std::make_unique<ObjectCopies::Copy>(copies);
    copy->write(bytes);
    if (!copy->finish()) GTEST_SKIP() << "the disk is nearly full";
    kept.emplace_back(std::move(bytes), std::move(copy));
    if (kept.size() > 2) kept.pop_front();
    if (turn % 4 == 3) run_timers();
    for (const auto& [expected, backup] : kept) {
      std::string found;
      backup->read([&found](std::string_view piece) { found += piece; });
      EXPECT_TRUE(found == expected) << "in turn " << turn;
    }
  }
}

}  // namespace
}  // namespace tuned::runtime
