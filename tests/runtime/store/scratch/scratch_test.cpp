#include <fcntl.h>
#include <gmock/gmock.h>

#include "runtime/base/files/tree.hpp"
#include "runtime/extension/file_transfer.hpp"
#include "tests/runtime/store/cutting_proxy.hpp"
#include "tests/runtime/store/stores.hpp"
#include "tests/support/eventually.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;
using testing::CuttingProxy;

constexpr std::size_t mib = std::size_t{1} << 20U;

void spoil_first_byte(const fs::path& file) {
  std::fstream(file, std::ios::in | std::ios::out | std::ios::binary) << '!';
}

class Cuts : public Stores {
 protected:
  Cuts() {
    std::ofstream(on_node_) << content_;
    std::ofstream(at_home_) << content_;
  }

  FileTransfer file_transfer(std::function<void()> before_cut, FileTransfer::Options options = {}) {
    net::Endpoint endpoint = endpoint_of(*server_);
    endpoint.address = proxy_.emplace(endpoint.address, 5 * mib, std::move(before_cut)).address();
    options.scope = "job";
    return {StoreClient(endpoint, ada_), std::move(options)};
  }

  bool fetch(FileTransfer& file_transfer) {
    FileTransfer::Progress progress;
    return file_transfer.fetch_rest("model", progress,
                                    [&](std::string_view chunk) { taken_ += chunk; });
  }

  std::string content_ = '?' + net::random_bytes(12 * mib);
  fs::path scope_ = server_->scope_folder("ada", "job");
  fs::path on_node_ = scope_ / "model";
  fs::path at_home_ = folder_ / "model";
  std::string taken_;
  std::optional<CuttingProxy> proxy_;
};
INSTANTIATE_TEST_SUITE_P(Over, Cuts, ::testing::Values(false), transport_name);

TEST_P(Cuts, AFileComesFromWhereItWasCutWithEachByteOnce) {
  FileTransfer fetcher = file_transfer([] {});
  EXPECT_TRUE(fetch(fetcher));
  EXPECT_TRUE(taken_ == content_);
  EXPECT_GE(proxy_->cuts(), 2);
}

TEST_P(Cuts, AFileGoesFromWhereItWasCutAndHasNoNameUntilItIsWhole) {
  file_transfer([this] {
    EXPECT_FALSE(fs::exists(scope_ / "in/model"));
  }).send("in/model", at_home_);
  EXPECT_TRUE(content_of(scope_ / "in/model") == content_);
  EXPECT_GE(proxy_->cuts(), 2);
  EXPECT_EQ(files_below(folder_ / "node/scopes/.incoming"), 0U);
}

TEST_P(Cuts, AFileThatIsNotWhatTheNodeReadIsCaught) {
  FileTransfer fetcher = file_transfer([this] { spoil_first_byte(on_node_); });
  EXPECT_FALSE(fetch(fetcher));
}

TEST_P(Cuts, APartThatRotsOnItsWayToTheNodeIsSentAgain) {
  file_transfer([this] { spoil_first_byte(at_home_); }).send("sent", at_home_);
  EXPECT_TRUE(content_of(scope_ / "sent") == '!' + content_.substr(1));
  EXPECT_GE(proxy_->cuts(), 4);
}

TEST_P(Cuts, TriesEndAndWhatHalfArrivedGoesWithItsScope) {
  FileTransfer sender =
      file_transfer([this] { proxy_->close_port(); }, {.patience = std::chrono::milliseconds(100)});
  EXPECT_EQ(error_of([&] { sender.send("sent", at_home_); }).code(), ErrorCode::unavailable);
  EXPECT_FALSE(fs::exists(scope_ / "sent"));
  EXPECT_EQ(files_below(folder_ / "node/scopes/.incoming"), 1U);
  server_->drop_scope("job");
  EXPECT_TRUE(testing::eventually([&] { return files_below(folder_ / "node/scopes") == 0; }));
}

TEST_P(Cuts, ANodeThatIsKnownToBeLostIsNotTriedAgain) {
  FileTransfer fetcher = file_transfer([] {}, {.is_node_alive = [] { return false; }});
  EXPECT_EQ(error_of([&] { fetch(fetcher); }).code(), ErrorCode::unavailable);
  EXPECT_EQ(proxy_->cuts(), 1);
}

/// The store is root's, and the scope's folder another user's.
class UsersFolder : public Stores {
 protected:
  static constexpr uid_t user = 54321;

  void SetUp() override {
    if (::chown(scope_.c_str(), user, user) != 0) GTEST_SKIP() << "it needs root";
    std::ofstream(outside_) << "private";
    fs::permissions(outside_, fs::perms::none);
  }

  fs::path scope_ = server_->scope_folder("ada", "job");
  fs::path outside_ = folder_ / "outside";
};
INSTANTIATE_TEST_SUITE_P(Over, UsersFolder, ::testing::Bool(), transport_name);

TEST_P(UsersFolder, AllThatTheStoreMakesThereIsTheUsers) {
  client_.write("job", "a/b/file", outside_);
  client_.make_folder("job", "a/empty");
  for (const char* name : {"a", "a/b", "a/b/file", "a/empty"}) {
    struct stat status {};
    ASSERT_EQ(::lstat((scope_ / name).c_str(), &status), 0) << name;
    EXPECT_EQ(status.st_uid, user) << name;
    EXPECT_EQ(status.st_gid, user) << name;
  }
  EXPECT_EQ(client_.list("job", "a").size(), 3U);
}

TEST_P(UsersFolder, WhatIsNotTheUsersIsNeitherReadNorChanged) {
  fs::create_hard_link(outside_, scope_ / "hard");
  fs::create_directory(scope_ / "roots");
  std::ofstream(scope_ / "roots/file") << "private";
  EXPECT_TRUE(client_.list("job", "").empty());
  for (const char* name : {"hard", "roots/file"}) {
    EXPECT_EQ(error_of([&] { client_.read("job", name, 0, [](auto) {}); }).code(),
              ErrorCode::not_found);
  }
  EXPECT_THROW(client_.write("job", "roots/new", outside_), Error);
  client_.remove("job", "");
  EXPECT_TRUE(fs::is_empty(scope_));
  EXPECT_EQ(fs::status(outside_).permissions(), fs::perms::none);
  EXPECT_EQ(content_of(outside_), "private");
}

TEST_P(UsersFolder, ATreeIsRemovedAtAnyDepth) {
  net::Fd level = enter(AT_FDCWD, scope_);
  for (int depth = 0; depth < 600; ++depth) {
    ASSERT_EQ(::mkdirat(level.get(), "deep", S_IRWXU), 0);
    level = enter(level.get(), "deep");
  }
  client_.remove("job", "deep");
  EXPECT_TRUE(fs::is_empty(scope_));
}

}  // namespace
}  // namespace tuned::runtime
