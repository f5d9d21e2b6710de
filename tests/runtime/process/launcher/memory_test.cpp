#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <tuned/tune.hpp>
#include <vector>

#include "tests/support/process.hpp"
#include "tests/support/temporary_folder.hpp"
#include "tests/system/hosts/whole_file.hpp"

namespace tuned::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::ThrowsMessage;

constexpr std::size_t mib = std::size_t{1} << 20U;
constexpr std::size_t limit = 64 * mib;
constexpr const char* verdict = "was killed at its memory limit of 64 MiB: it used [0-9]+ MiB";

void take(std::size_t bytes) {
  std::memset(::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
              bytes);
}

/// Waits to be killed, and returns where that does not come.
int exceed() {
  take(limit + 16 * mib);
  return static_cast<int>(::sleep(patience.count()));
}

/// Likewise, by three orphans in sessions of their own, none of which is too large.
int exceed_together() {
  for (int orphan = 0; orphan < 3; ++orphan) {
    if (::fork() != 0) continue;
    if (::setsid() > 0 && ::fork() == 0) {
      take(limit / 2);
      ::pause();
    }
    ::_exit(0);
  }
  return static_cast<int>(::sleep(patience.count()));
}

class Eater {
 public:
  int overeat() { return meals_ += exceed(); }
  /// Would be too large if forks' pages or the object counted.
  int share(std::span<const char> object) {
    take(limit / 2);
    for (int child = 0; child < 3; ++child) {
      if (::fork() == 0) ::_exit(::pause());
    }
    int pages = 0;
    for (std::size_t at = 0; at < object.size(); at += 4096) pages += object[at];
    return meals_ = pages;
  }
  [[nodiscard]] int meals() const { return meals_; }

  using Methods = tuned::Methods<&Eater::overeat, &Eater::share, &Eater::meals>;

 private:
  int meals_ = 0;
};

TEST(MemoryLimit, EndsATrialThatIsTooLargeAndNoOther) {
  const TemporaryFolder folder;
  const auto train = [](tune::Trial& trial) { return trial.id() == 0 ? exceed() : 1; };
  const tune::Results results = tune::run(connect(), tune::trainable(train), {},
                                          {.storage = folder.path(),
                                           .num_samples = 2,
                                           .resources = {.memory_bytes = limit},
                                           .quiet = true});
  EXPECT_EQ(results.trials().at(0).state, tune::TrialState::failed);
  EXPECT_THAT(results.trials().at(0).error, ContainsRegex(verdict));
  EXPECT_EQ(results.trials().at(1).state, tune::TrialState::completed);
}

TEST(MemoryLimit, CoversWhatACommandStarts) {
  const TemporaryFolder folder;
  write_file(folder / "run.sh", R"sh(
    (head -c 100M /dev/zero; sleep 25) | setsid tail -c 100M >/dev/null
    echo loss=1
  )sh");
  write_file(folder / "search.yaml",
             "command: sh run.sh {x}\nspace: {x: {grid: [1]}}\nresources: {memory: 64M}\n");
  const Finished search = run({tuned_binary(), "run", folder / "search.yaml", "--json"});
  EXPECT_EQ(search.status, 1);
  EXPECT_THAT(search.out, ContainsRegex(verdict)) << search.err;
}

TEST(MemoryLimit, CoversATasksOrphansTogether) {
  const auto task = connect().submit({.resources = {.memory_bytes = limit}}, exceed_together);
  EXPECT_THAT([&] { task.get(); }, ThrowsMessage<Error>(ContainsRegex(verdict)));
}

TEST(MemoryLimit, EndsAnActorButNotOneThatOnlySharesMore) {
  const Cluster cluster = connect();
  const ActorOptions options{.resources = {.memory_bytes = limit}, .max_restarts = 1};
  const auto sharer = cluster.spawn<Eater>(options);
  const int pages =
      sharer.call<&Eater::share>(cluster.put(std::vector<char>(limit + mib, 1))).get();
  EXPECT_EQ(pages, (limit + mib) / 4096);

  // By the time of each kill, the other has been measured too.
  const auto eater = cluster.spawn<Eater>(options);
  for (int life = 0; life < 2; ++life) {
    EXPECT_THAT([&] { eater.call<&Eater::overeat>().get(); },
                ThrowsMessage<Error>(ContainsRegex(verdict)));
  }
  EXPECT_EQ(sharer.call<&Eater::meals>().get(), pages);
}

}  // namespace
}  // namespace tuned::testing
