#include <gmock/gmock.h>

#include <future>

#include "net/connect/listener.hpp"
#include "runtime/base/files/file_io.hpp"
#include "runtime/store/objects/spill_order.hpp"
#include "tests/runtime/store/stores.hpp"
#include "tests/support/eventually.hpp"

namespace tuned::runtime {
namespace {

using ::testing::ElementsAre;
using testing::eventually;
using ::testing::HasSubstr;

void put(StoreClient& client, const std::string& id, std::string_view bytes,
         const std::string& scope = "job") {
  const auto upload = client.put(id, scope);
  // In pieces of every size, as an encoder writes.
  for (std::size_t done = 0, step = 1; done < bytes.size(); done += step, step *= 3) {
    upload->write(bytes.data() + done, std::min(step, bytes.size() - done));
  }
  upload->finish();
}

std::string get(StoreClient& client, const std::string& id, const net::Endpoint& origin = {}) {
  return std::string(client.get({id, "job", origin}).bytes);
}

ErrorCode failure_to_get(StoreClient& client, const std::string& id,
                         const net::Endpoint& origin = {}) {
  return error_of([&] { get(client, id, origin); }).code();
}

using Objects = Stores;
INSTANTIATE_TEST_SUITE_P(Over, Objects, ::testing::Bool(), transport_name);

TEST_P(Objects, ComeBackWholeAndAlignedAtEverySize) {
  EXPECT_EQ(client_.is_local(), is_local());
  for (const std::size_t size : {0UL, 1UL, 20'000UL, chunk_bytes, 7 * chunk_bytes + 1}) {
    const std::string bytes = net::random_bytes(size);
    put(client_, std::to_string(size), bytes);
    const ObjectBytes object = client_.get({std::to_string(size), "job", {}});
    EXPECT_TRUE(object.bytes == bytes) << size;
    EXPECT_EQ(std::bit_cast<std::uintptr_t>(object.bytes.data()) % 16, 0U);
  }
  EXPECT_EQ(files_below(folder_.path()), 0U);
  EXPECT_THAT(used_scopes_, ElementsAre("job"));
}

TEST_P(Objects, ADroppedOneIsGoneButStaysReadableForWhoeverHasIt) {
  const std::string bytes = net::random_bytes(100'000);
  put(client_, "x", bytes);
  const ObjectBytes held = client_.get({"x", "job", endpoint_of(*server_)});
  EXPECT_EQ(content_of("/proc/self/maps").find("tuned-object") != std::string::npos, is_local());
  client_.drop("x");
  const Error error = error_of([&] { get(client_, "x", endpoint_of(*server_)); });
  EXPECT_EQ(error.code(), ErrorCode::not_found);
  EXPECT_THAT(error.what(), HasSubstr("the object x is gone"));
  EXPECT_TRUE(held.bytes == bytes);
}

TEST_P(Objects, TheLeastRecentlyUsedMoveToDiskOutOfSight) {
  const auto small = start("small", 250'000);
  StoreClient client(endpoint_of(*small), ada_);
  small->scope_folder("ada", "job");
  put(client, "a", std::string(100'000, 'a'));
  put(client, "b", std::string(100'000, 'b'));
  get(client, "a");
  put(client, "c", std::string(100'000, 'c'));
  EXPECT_EQ(files_below(folder_ / "small"), 1U);
  EXPECT_TRUE(client.list("job", "").empty());
  for (const char* id : {"a", "b", "c"}) EXPECT_TRUE(get(client, id) == std::string(100'000, *id));
  client.drop("b");
  EXPECT_TRUE(eventually([&] { return files_below(folder_ / "small") == 0; }));
}

TEST_P(Objects, OneThatIsLargerThanMemoryGoesToDiskAlone) {
  const auto small = start("small", 2 * chunk_bytes);
  StoreClient client(endpoint_of(*small), ada_);
  put(client, "little", "stays");
  for (const std::size_t size : {3 * chunk_bytes, 24 * chunk_bytes}) {
    const std::string bytes = net::random_bytes(size);
    put(client, std::to_string(size), bytes);
    EXPECT_TRUE(get(client, std::to_string(size)) == bytes);
  }
  EXPECT_EQ(files_below(folder_ / "small"), 2U);
}

TEST_P(Objects, ManyThreadsCanPutMoreThanAProcessHasDescriptors) {
  std::vector<std::jthread> threads;
  for (const char name : {'a', 'b', 'c', 'd'}) {
    threads.emplace_back([this, name] {
      for (int each = 0; each < 300; ++each) put(client_, name + std::to_string(each), {&name, 1});
      for (int each = 0; each < 300; ++each) {
        EXPECT_EQ(get(client_, name + std::to_string(each)), std::string(1, name));
      }
    });
  }
  threads.clear();
  EXPECT_LT(std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}), 500);
}

TEST_P(Objects, ADiskThatCannotBeWrittenFailsThePutAndLosesNothing) {
  const auto small = start("small", 150);
  StoreClient client(endpoint_of(*small), ada_);
  std::ofstream(folder_ / "small/scopes/.objects") << "in the way";
  put(client, "first", std::string(100, 'x'));
  EXPECT_THAT(error_of([&] { put(client, "second", std::string(100, 'y')); }).what(),
              HasSubstr("memory for objects is used up, and it cannot write in"));
  EXPECT_EQ(get(client, "first"), std::string(100, 'x'));
  EXPECT_EQ(failure_to_get(client, "second"), ErrorCode::not_found);
}

TEST_P(Objects, AnUnfinishedUploadLeavesNothing) {
  const auto small = start("small", 0);
  StoreClient client(endpoint_of(*small), ada_);
  auto upload = client.put("x", "job");
  const std::string bytes(20 * chunk_bytes, 'x');
  upload->write(bytes.data(), bytes.size());
  EXPECT_EQ(files_below(folder_ / "small"), 1U);
  upload.reset();
  EXPECT_TRUE(eventually([&] { return files_below(folder_ / "small") == 0; }));
  EXPECT_EQ(failure_to_get(client, "x"), ErrorCode::not_found);
}

TEST_P(Objects, AnotherStoreFetchesOneOnceForAllWhoAsk) {
  const std::string bytes = net::random_bytes(5 * chunk_bytes);
  put(client_, "x", bytes);
  const net::Endpoint origin = endpoint_of(*server_);
  const auto other = start("other");
  StoreClient reader(other->endpoint(), ada_);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] { EXPECT_TRUE(get(reader, "x", origin) == bytes); });
  }
  threads.clear();
  EXPECT_EQ(failure_to_get(reader, "never put", origin), ErrorCode::not_found);
  server_.reset();
  EXPECT_TRUE(get(reader, "x", origin) == bytes);
  EXPECT_EQ(failure_to_get(reader, "never put", origin), ErrorCode::unavailable);
  EXPECT_THAT(used_scopes_, ElementsAre("job", "job"));
}

TEST_P(Objects, AnOriginThatNeverAnswersHoldsUpNeitherOthersNorTheEnd) {
  net::Loop loop;
  std::shared_ptr<net::Link> ignored;
  const net::Listener silent(
      loop, {.keys = net::KeyPair::generate(),
             .admit = [](const net::Key&) { return true; },
             .on_link = [&](const auto& link, const net::Key&) { ignored = link; }});
  auto waiting = std::async(std::launch::async, [&] { get(client_, "x", silent.endpoint()); });
  while (!ignored) loop.run_once();
  put(client_, "y", "served");
  EXPECT_EQ(get(client_, "y"), "served");
  server_.reset();
  EXPECT_THROW(waiting.get(), Error);
}

TEST_P(Objects, UsersCannotReadOrDropEachOthers) {
  put(client_, "x", "ada's");
  StoreClient bob(endpoint_of(*server_), bob_);
  bob.drop("x");
  EXPECT_EQ(failure_to_get(bob, "x"), ErrorCode::not_found);
  put(bob, "x", "bob's");
  EXPECT_EQ(get(client_, "x"), "ada's");
  StoreClient stranger(endpoint_of(*server_), net::KeyPair::generate());
  EXPECT_EQ(failure_to_get(stranger, "x"), ErrorCode::permission_denied);
}

TEST_P(Objects, AClientDialsAgainAfterAFailure) {
  const net::KeyPair keys = net::KeyPair::generate();
  StoreClient late(endpoint_of(*server_), keys);
  EXPECT_EQ(failure_to_get(late, "x"), ErrorCode::permission_denied);
  server_->admit("eve", keys);
  EXPECT_EQ(failure_to_get(late, "x"), ErrorCode::not_found);
}

TEST_P(Objects, DroppingAScopeFreesWhatItOwnsAndNothingElse) {
  const auto small = start("small", 0);
  StoreClient client(endpoint_of(*small), ada_);
  const std::filesystem::path ended = small->scope_folder("ada", "trial");
  std::filesystem::create_directory(ended / "locked");
  std::ofstream(ended / "locked/log") << "text";
  std::filesystem::permissions(ended / "locked", std::filesystem::perms::owner_read);
  std::ofstream(small->scope_folder("ada", "job") / "log") << "text";
  std::filesystem::create_directory_symlink(small->scope_folder("ada", "job"), ended / "link");
  put(client, "ended", "1", "trial");
  put(client, "kept", "2", "job");
  small->drop_scope("..");
  small->drop_scope("trial");
  EXPECT_EQ(failure_to_get(client, "ended"), ErrorCode::not_found);
  EXPECT_TRUE(eventually([&] { return !std::filesystem::exists(ended); }));
  EXPECT_EQ(files_below(folder_ / "small"), 2U);
  EXPECT_EQ(get(client, "kept"), "2");
}

TEST(Disk, AFullOneSaysWhatToDo) {
  const Error error = error_of([] { fail(ENOSPC, "cannot write in /state"); });
  EXPECT_EQ(error.code(), ErrorCode::limit_exceeded);
  EXPECT_THAT(error.what(), HasSubstr("cannot write in /state: the disk is full. Free some space"));
}

TEST(SpillOrder, KeepsWithinBothLimitsByGivingUpTheLeastRecentlyUsed) {
  store::SpillOrder order(100, 3);
  for (const char* object : {"a", "b", "c"}) order.on_added(object, 30);
  EXPECT_EQ(order.take_next(), std::nullopt);
  order.on_used("a");
  order.on_added("d", 1);
  EXPECT_EQ(order.take_next(), "b");
  order.on_removed("c");
  order.on_added("e", 100);
  EXPECT_EQ(order.take_next(), "a");
  EXPECT_EQ(order.take_next(), "d");
  EXPECT_EQ(order.take_next(), std::nullopt);
}

}  // namespace
}  // namespace tuned::runtime
