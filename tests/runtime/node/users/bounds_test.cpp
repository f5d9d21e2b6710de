// What one user's workers take outside their own folders is bounded too, with root and without.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <thread>

#include "tests/runtime/node/users/shell.hpp"
#include "tests/support/errors.hpp"

namespace tuned::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

/// A task that makes `file` that large is ended in those words, also where it has removed the name.
void expect_refusal(const Cluster& user, const std::string& file, const std::string& size,
                    const std::string& words) {
  for (const std::string unlink : {"", "rm $f; "}) {
    std::string script = "f=" + file;
    script.append("; exec 3>$f; ").append(unlink).append("fallocate -l ").append(size);
    script.append(" /proc/self/fd/3; sleep 20");
    SCOPED_TRACE(script);
    EXPECT_TRUE(throws(ErrorCode::limit_exceeded, words, [&] { shell(user, script); }));
    EXPECT_FALSE(can(user, "test -e " + file));
  }
}

/// Slowly, so that the node looks several times.
void fill_a_mapping() {
  constexpr std::size_t mib = std::size_t{1} << 20U;
  constexpr std::size_t size = 40 * mib;
  const int file = ::open("/dev/shm/mapped", O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (::ftruncate(file, size) != 0) return;
  auto* bytes = static_cast<char*>(::mmap(nullptr, size, PROT_WRITE, MAP_SHARED, file, 0));
  ::close(file);
  for (std::size_t done = 0; done < size; done += mib) {
    std::fill_n(bytes + done, mib, 'x');
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  while (true) ::pause();
}

dev_t disk_of(const fs::path& path) {
  struct stat status {};
  ::stat(path.c_str(), &status);
  return status.st_dev;
}

TEST_F(KeptApart, TemporaryFilesCountAsTheUsersDisk) {
  const TestCluster daemons({{.name = "a", .flags = {"--user-disk", "1G"}}});
  if (fs::space(daemons.state("a")).available < std::uint64_t{4} << 30U) {
    GTEST_SKIP() << "the disk is too small";
  }
  const Cluster ada = connect(daemons.add_user("ada"));
  const auto bystander = ada.spawn<Shell>({});
  ASSERT_EQ(bystander.call<&Shell::run>("true").get(), "");
  for (const std::string folder : {"/tmp", "/var/tmp"}) {
    if (confining_daemon() == nullptr && disk_of(folder) != disk_of(daemons.state("a"))) continue;
    expect_refusal(ada, folder + "/large-" + std::to_string(::getpid()), "2G", "--user-disk");
  }
  EXPECT_EQ(bystander.call<&Shell::run>("echo alive").get(), "alive");
  EXPECT_TRUE(can(connect(daemons.add_user("bob")), "rm $(mktemp -p /tmp)"));
}

TEST_F(KeptApart, AUserGetsHalfOfTheSharedMemory) {
  if (::unshare(CLONE_NEWNS) != 0 || ::mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) != 0) {
    GTEST_SKIP() << "this user may not mount";
  }
  ASSERT_EQ(::mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=64m"), 0);
  const TestCluster daemons({{.name = "a"}});
  const Cluster ada = connect(daemons.add_user("ada"));
  const Cluster bob = connect(daemons.add_user("bob"));
  ASSERT_TRUE(can(bob, "fallocate -l 10M /dev/shm/bobs"));
  expect_refusal(ada, "/dev/shm/adas", "40M", "of /dev/shm on a");
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "of /dev/shm on a",
                     [&] { ada.submit({}, fill_a_mapping).get(patience); }));
  EXPECT_TRUE(can(ada, "test ! -e /dev/shm/mapped && fallocate -l 20M /dev/shm/adas"));
  EXPECT_TRUE(can(bob, "test -s /dev/shm/bobs && fallocate -l 20M /dev/shm/bobs"));
  EXPECT_THAT(daemons.logs(), Not(HasSubstr("takes no work")));
}

constexpr int node_threads = 4000;

struct Threads {
  [[nodiscard]] int start_all() const {
    int count = 0;
    try {
      for (; count < node_threads; ++count) std::thread(::pause).detach();
    } catch (const std::system_error&) {
    }
    return count;
  }
  using Methods = tuned::Methods<&Threads::start_all>;
};

TEST_F(KeptApart, AUserGetsHalfOfTheProcessesAndThreads) {
  const rlimit limit{node_threads, node_threads};
  if (::setrlimit(RLIMIT_NPROC, &limit) != 0) GTEST_SKIP() << "the limit is lower already";
  const TestCluster daemons({{.name = "a"}});
  const Cluster ada = connect(daemons.add_user("ada"));
  const auto hoard = ada.spawn<Threads>({});
  EXPECT_THAT(hoard.call<&Threads::start_all>().get(),
              ::testing::AllOf(::testing::Gt(node_threads / 4), ::testing::Lt(node_threads / 2)));
  for (int tries = 0; tries < 4; ++tries) {
    EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "ulimit -u", [&] { shell(ada, "true"); }));
  }
  EXPECT_TRUE(can(connect(daemons.add_user("bob")), "true"));
  EXPECT_THAT(daemons.logs(), Not(HasSubstr("takes no work")));
}

}  // namespace
}  // namespace tuned::testing
