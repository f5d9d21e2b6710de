#include "tests/runtime/worker/crashes.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <tuned/tune.hpp>

#include "tests/support/errors.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

struct Fragile {
  void fail(const std::string& how) const { crash(how); }
  [[nodiscard]] int pid() const { return ::getpid(); }
  using Methods = tuned::Methods<&Fragile::fail, &Fragile::pid>;
};

std::string error_of(const Future<void>& work) {
  try {
    work.get();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

auto names_the_place(const std::string& how) {
  return ContainsRegex("Backtrace:\n.*" + how + "[^\n]* at [^\n]*" + place_of_crash(how) +
                       "[^0-9]");
}

TEST(Backtraces, NameTheFunctionFileAndLineOfEachKindOfCrash) {
  for (const char* how : {"write_to_null", "call_null", "overflow_stack", "throw_in_thread"}) {
    EXPECT_THAT(error_of(connect().submit({}, crash, how)), names_the_place(how));
  }
}

TEST(Backtraces, ComeFromActorsAlsoAfterAStackOverflowInOneOfSeveralThreads) {
  for (const int threads : {1, 2}) {
    const auto actor = connect().spawn<Fragile>({.max_concurrency = threads});
    EXPECT_THAT(error_of(actor.call<&Fragile::fail>("overflow_stack")),
                ::testing::AllOf(HasSubstr("SIGSEGV"), names_the_place("overflow_stack")));
  }
}

TEST(Backtraces, ComeFromTrials) {
  const TemporaryFolder storage;
  const auto fail = [](tune::Trial&) { crash("write_to_null"); };
  const tune::Results results =
      tune::run(connect(), tune::trainable(fail), {}, {.storage = storage.path(), .quiet = true});
  EXPECT_THAT(results.trials().at(0).error, names_the_place("write_to_null"));
}

TEST(Backtraces, LeaveTheProgramsOwnHandlerAlone) {
  const auto handle_itself = [] {
    static_cast<void>(std::signal(SIGSEGV, [](int) { ::_exit(42); }));
    crash("write_to_null");
  };
  EXPECT_THAT(error_of(connect().submit({}, handle_itself)),
              ::testing::AllOf(HasSubstr("status 42"), Not(HasSubstr("Backtrace"))));
}

TEST(ActorList, HasTheProcessIdOfEachLiveActor) {
  const auto actor = connect().spawn<Fragile>({});
  const int pid = actor.call<&Fragile::pid>().get();
  EXPECT_EQ(connect().actors().at(0).pid, pid);
  actor.kill();
  EXPECT_EQ(connect().actors().at(0).pid, 0);
}

}  // namespace
}  // namespace tuned::testing
