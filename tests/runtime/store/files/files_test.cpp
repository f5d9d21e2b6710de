#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>

#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/store/files/file_cache.hpp"
#include "tests/runtime/store/stores.hpp"
#include "tests/support/process.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* system_program = "/usr/bin/true";

struct Offered {
  explicit Offered(const fs::path& path) : fd(open_to_read(path)) {
    file.set_name(path.filename());
    file.set_hash(hash_file(fd.get()));
    file.set_size(fs::file_size(path));
  }
  void send(StoreClient& client) const { client.offer(std::array{OpenFile{file, fd.get()}}); }

  net::Fd fd;
  proto::File file;
};

class Files : public Stores {
 protected:
  fs::path make(const std::string& name, const std::string& content) {
    std::ofstream(folder_ / name) << content;
    return folder_ / name;
  }
  std::string read(const fs::path& path, std::uint64_t offset = 0) {
    std::string content;
    client_.read("job", path, offset, [&](std::string_view chunk) { content += chunk; });
    return content;
  }
  std::vector<std::string> list(const fs::path& path) {
    std::vector<std::string> lines;
    for (const ScratchEntry& entry : client_.list("job", path)) {
      lines.push_back(entry.path.string() + (entry.executable ? "*" : "") +
                      (entry.is_folder ? "/" : " " + std::to_string(entry.size)));
    }
    return lines;
  }
};
INSTANTIATE_TEST_SUITE_P(Over, Files, ::testing::Bool(), transport_name);

TEST(Hash, IsBlake2b) {
  EXPECT_EQ(hash_bytes("abc"), "bddd813c634239723171ef3fee98579b94964e3bb1cb3e427262c8c068d52319");
}

TEST_P(Files, AreCachedReadOnlyForTheirUserAndOutlastTheNode) {
  const std::string content = net::random_bytes(3 * chunk_bytes + 5);
  const Offered data(make("data", content));
  data.send(client_);
  Offered(make("empty", "")).send(client_);
  std::ofstream(server_->scope_folder("ada", "job") / "log") << "text";
  server_.reset();
  server_ = start("node");
  EXPECT_TRUE(fs::is_empty(folder_ / "node/scopes"));
  EXPECT_EQ(files_below(folder_ / "node/cache"), 2U);

  const fs::path path = server_->fetch_file("ada", data.file, {});
  EXPECT_TRUE(content_of(path) == content);
  EXPECT_EQ(fs::status(path).permissions() & fs::perms::owner_all, fs::perms::owner_read);
  EXPECT_EQ(error_of([&] { server_->fetch_file("bob", data.file, {}); }).code(),
            ErrorCode::not_found);
}

TEST_P(Files, TheSameContentCanBeBothDataAndAProgram) {
  Offered program(system_program);
  program.send(client_);
  const fs::path data = server_->fetch_file("ada", program.file, {});
  program.file.set_executable(true);
  program.send(client_);
  EXPECT_EQ(testing::run({server_->fetch_file("ada", program.file, {})}).status, 0);
  EXPECT_EQ(fs::status(data).permissions() & fs::perms::owner_exec, fs::perms::none);
}

TEST(FileCache, AProgramRunsEvenIfTheProcessForkedWhileItWasWritten) {
  const testing::TemporaryFolder folder;
  store::FileCache cache(folder / "cache", {});
  Offered program(system_program);
  program.file.set_executable(true);
  const auto intake = cache.receive("ada", program.file);
  intake->write(content_of(system_program));
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) _exit(static_cast<int>(sleep(60)));
  intake->finish();
  EXPECT_EQ(testing::run({cache.find("ada", program.file).value_or("")}).status, 0);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

TEST(FileCache, AFileFromAnotherProcessIsHashed) {
  const testing::TemporaryFolder folder;
  store::FileCache cache(folder / "cache", {});
  Offered program(system_program);
  program.file.set_hash(hash_bytes("something else"));
  EXPECT_THROW(cache.receive("ada", program.file)->take_whole(std::move(program.fd)), Error);
  EXPECT_EQ(files_below(folder.path()), 0U);
}

TEST_P(Files, OneThatChangedOnTheWayIsRefused) {
  const Offered data(make("data", "before"));
  make("data", is_local() ? "longer than before" : "behind");
  EXPECT_THAT(error_of([&] { data.send(client_); }).what(),
              HasSubstr("data does not match its hash"));
  EXPECT_EQ(files_below(folder_ / "node"), 0U);
}

TEST_P(Files, AnotherNodeFetchesThemAndChecksWhatItGets) {
  const Offered good(make("good", "content"));
  const Offered bad(make("bad", "original"));
  good.send(client_);
  bad.send(client_);
  fs::rename(make("damage", "tampered"), server_->fetch_file("ada", bad.file, {}));
  const auto other = start("other");
  const net::Endpoint origin = endpoint_of(*server_);
  EXPECT_EQ(content_of(other->fetch_file("ada", good.file, origin)), "content");
  EXPECT_THAT(error_of([&] { other->fetch_file("ada", bad.file, origin); }).what(),
              HasSubstr("does not match"));
  EXPECT_EQ(error_of([&] { other->fetch_file("bob", good.file, origin); }).code(),
            ErrorCode::not_found);
  EXPECT_EQ(files_below(folder_ / "other"), 1U);
}

TEST_P(Files, AnIdenticalSystemFileStandsInAndCanBeServed) {
  Offered library(system_program);
  library.file.set_system_path(system_program);
  library.send(client_);
  EXPECT_EQ(server_->fetch_file("ada", library.file, {}), system_program);
  EXPECT_EQ(files_below(folder_ / "node"), 0U);
  std::string served;
  client_.read_file(library.file, [&](std::string_view chunk) { served += chunk; });
  EXPECT_TRUE(served == content_of(system_program));

  Offered newer(make("newer", std::string(library.file.size(), 'x')));
  newer.file.set_system_path(system_program);
  newer.send(client_);
  EXPECT_EQ(server_->fetch_file("ada", newer.file, {}).parent_path(), folder_ / "node/cache/ada");
}

TEST_P(Files, NothingOutsideTheSystemsFoldersOrTheCacheIsServed) {
  const fs::path outside = make("outside", "private");
  Offered wanted(outside);
  const auto ask = [&] { client_.read_file(wanted.file, [](std::string_view) {}); };
  for (const std::string& path : {outside.string(), "/usr/.." + outside.string()}) {
    wanted.file.set_system_path(path);
    EXPECT_EQ(error_of(ask).code(), ErrorCode::not_found) << path;
  }
  wanted.file.set_hash("../../../outside");
  EXPECT_EQ(error_of(ask).code(), ErrorCode::invalid_argument);
}

TEST_P(Files, AScopesFolderCanBeWrittenListedReadAndRemoved) {
  const std::string content = net::random_bytes(2 * chunk_bytes + 9);
  fs::permissions(make("run", "#!"), fs::perms::owner_all);
  client_.write("job", "a/b/model", make("model", content));
  client_.write("job", "a/run", folder_ / "run");
  EXPECT_TRUE(content_of(server_->scope_folder("ada", "job") / "a/b/model") == content);
  EXPECT_THAT(list("."), ElementsAre("a/", "a/b/", "a/b/model 2097161", "a/run* 2"));
  EXPECT_THAT(list("a/b/"), ElementsAre("model 2097161"));
  EXPECT_TRUE(list("missing/too").empty());
  EXPECT_TRUE(StoreClient(endpoint_of(*server_), bob_).list("job", "").empty());
  EXPECT_TRUE(read("a/b/model", 9) == content.substr(9));
  EXPECT_EQ(read("a/run", 100), "");

  client_.remove("job", "a/b");
  client_.remove("job", "missing");
  EXPECT_THAT(list(""), ElementsAre("a/", "a/run* 2"));
  EXPECT_EQ(error_of([&] { read("a/b/model"); }).code(), ErrorCode::not_found);
}

// The head answers by dropping a scope that has ended, or the folder would stay for ever.
TEST_P(Files, EachWriteToAScopesFolderIsToldEvenWhereItFails) {
  std::ofstream(folder_ / "source") << "late";
  client_.make_folder("one", "restored");
  client_.write("two", "file", folder_ / "source");
  error_of([&] { client_.write("two", "file/below", folder_ / "source"); });
  const std::lock_guard lock(mutex_);
  EXPECT_THAT(used_scopes_, ::testing::ElementsAre("one", "two", "two"));
}

TEST_P(Files, AReaderThatGivesUpLeavesTheClientUsable) {
  client_.write("job", "large", make("large", std::string(8 * chunk_bytes, 'x')));
  client_.write("job", "small", make("small", "y"));
  EXPECT_THROW(client_.read("job", "large", 0, [](auto) { throw std::length_error("enough"); }),
               std::length_error);
  EXPECT_EQ(read("small"), "y");
}

TEST_P(Files, APathCannotLeaveItsScope) {
  const fs::path source = make("source", "new");
  const fs::path outside = make("outside", "private");
  for (const fs::path& path : {outside, fs::path("../../../../outside")}) {
    EXPECT_EQ(error_of([&] { read(path); }).code(), ErrorCode::invalid_argument);
    EXPECT_THROW(list(path), Error);
    EXPECT_THROW(client_.write("job", path, source), Error);
    EXPECT_THROW(client_.remove("job", path), Error);
  }
  for (const char* name : {"", "..", "../bob", ".objects"}) {
    EXPECT_THROW(client_.remove(name, ""), Error) << name;
    EXPECT_THROW(client_.put("x", name)->finish(), Error) << name;
    EXPECT_THROW(server_->scope_folder(name, "job"), Error) << name;
  }
  EXPECT_EQ(content_of(outside), "private");
}

TEST_P(Files, SymbolicLinksAndPipesAreNeitherListedNorFollowed) {
  const fs::path source = make("source", "new");
  const fs::path outside = make("outside", "private");
  const fs::path scope = server_->scope_folder("ada", "job");
  fs::create_symlink(outside, scope / "file");
  fs::create_directory_symlink(folder_.path(), scope / "folder");
  ASSERT_EQ(mkfifo((scope / "pipe").c_str(), S_IRWXU), 0);
  EXPECT_TRUE(list("").empty());
  EXPECT_TRUE(list("folder").empty());
  for (const char* path : {"file", "folder/outside", "pipe"}) {
    EXPECT_EQ(error_of([&] { read(path); }).code(), ErrorCode::not_found) << path;
  }
  EXPECT_THROW(client_.write("job", "folder/outside", source), Error);
  client_.write("job", "file", source);
  client_.remove("job", "folder/outside");
  client_.remove("job", "folder");
  EXPECT_EQ(content_of(outside), "private");
}

}  // namespace
}  // namespace tuned::runtime
