#include "runtime/code/hash_cache.hpp"

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/files/hash.hpp"
#include "tests/support/eventually.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::system_clock;

class HashCache : public ::testing::Test {
 protected:
  HashCache() { std::ofstream(file_) << "first"; }

  std::string hash(std::string_view build_id = "id", Clock::time_point now = Clock::now() + 1h) {
    const net::Fd fd = open_to_read(file_);
    return hash_code_files(std::array{FileToHash{fd.get(), build_id}}, cache_, now).at(0);
  }

  /// Puts another hash in the cache's first line, which shows whether that line is used.
  void plant(const std::string& hash) {
    const std::string line = read_whole(cache_).substr(0, hash.size()) + hash;
    std::ofstream(cache_) << line << hash_bytes(line) << '\n';
  }

  testing::TemporaryFolder folder_;
  fs::path file_ = folder_ / "library";
  fs::path cache_ = folder_ / "cache" / "hashes";
};

TEST_F(HashCache, SparesHashingTheSameFileAgain) {
  EXPECT_EQ(hash(), hash_bytes("first"));
  plant(hash_bytes("planted"));
  EXPECT_EQ(hash(), hash_bytes("planted"));
  EXPECT_EQ(hash("another id"), hash_bytes("first"));
}

TEST_F(HashCache, NoticesAChangeThatKeepsTheSizeAndTheModificationTime) {
  const auto changed = [&] {
    const timespec time = status_of(open_to_read(file_).get()).st_ctim;
    return std::pair(time.tv_sec, time.tv_nsec);
  };
  const auto written = fs::last_write_time(file_);
  const auto before = changed();
  EXPECT_EQ(hash(), hash_bytes("first"));
  ASSERT_TRUE(testing::eventually([&] {
    std::ofstream(file_) << "other";
    fs::last_write_time(file_, written);
    return changed() != before;
  }));
  EXPECT_EQ(hash(), hash_bytes("other"));
}

TEST_F(HashCache, KeepsNoHashOfARecentFileNorOfOneWithoutABuildId) {
  const auto made = Clock::from_time_t(status_of(open_to_read(file_).get()).st_ctime);
  EXPECT_EQ(hash("id", made + 1s), hash_bytes("first"));
  EXPECT_EQ(hash(""), hash_bytes("first"));
  EXPECT_FALSE(fs::exists(cache_));
}

TEST_F(HashCache, IgnoresADamagedLineAndAFileThatOthersMayWrite) {
  const std::string right = hash();
  std::string text = read_whole(cache_);
  std::ofstream(cache_) << text.replace(text.find(right), right.size(), hash_bytes("damaged"));
  EXPECT_EQ(hash(), right);

  plant(hash_bytes("planted"));
  fs::permissions(cache_, fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(hash(), right);
}

TEST_F(HashCache, WorksWhereItCannotBeWritten) {
  cache_ = file_ / "hashes";
  EXPECT_EQ(hash(), hash_bytes("first"));
}

TEST_F(HashCache, LiesInACacheFolderThatExists) {
  ::setenv("XDG_CACHE_HOME", folder_.path().c_str(), 1);
  EXPECT_EQ(own_hash_cache(), folder_ / "tuned-cluster/hashes");
  ::setenv("XDG_CACHE_HOME", (folder_ / "missing").c_str(), 1);
  EXPECT_EQ(own_hash_cache(), fs::path());
}

}  // namespace
}  // namespace tuned::runtime
