// The system refuses a write, a sync or a thread.
#include "tests/support/sanitizers.hpp"
#include "tests/system/overwriting/overwriting_test.hpp"

namespace tuned::testing {
namespace {

using FailedOutput = OverwritingTest;

TEST_F(FailedOutput, GivesStatusOneFromEveryCommand) {
  finish();
  for (const char* redirection : {"> /dev/full", ">&-"}) {
    for (std::vector<std::string> words : {{tuned_binary(), "results", storage, "--json"},
                                           {tuned_binary(), "results", storage},
                                           {tuned_binary(), "report", storage},
                                           {tuned_binary(), "--help"},
                                           {tuned_binary(), "--version"},
                                           {tuned_binary(), "reference"},
                                           command({"--dry-run"}),
                                           command({"--json"})}) {
      SCOPED_TRACE(words.at(1) + redirection);
      words.insert(words.begin(), {"sh", "-c", std::string("\"$@\" ") + redirection, "sh"});
      const Finished failed = run(words, surroundings);
      EXPECT_EQ(failed.status, 1);
      EXPECT_THAT(failed.err, HasSubstr("cannot write"));
    }
  }
  finish();
}

class FailingCalls : public OverwritingTest {
 protected:
  void SetUp() override {
    if (is_sanitized) GTEST_SKIP() << "AddressSanitizer must be the first library";
    surroundings.env.insert({{"LD_PRELOAD", FAILING_CALLS}, {"FAIL_SYNCS", broken}});
  }

  fs::path broken = folder / "broken";
};

TEST_F(FailingCalls, ASyncOfTheRecordEndsTheRunAndFailsNoTrial) {
  start_until("1.2");
  write_text(broken, "");
  EXPECT_EQ(program->wait(), 1);
  EXPECT_THAT(program->err(), HasSubstr((storage / "a/experiment.db-wal: Input/output").native()));
  fs::remove(broken);
  release("1.2");
  finish();
}

TEST_F(FailingCalls, ASyncOfTheJournalIsAnErrorUntilAllIsWrittenAnew) {
  const fs::path ticket = folder / "head/admin.ticket";
  const Process head(
      {tuned_binary(), "head", "--state", folder / "head", "--listen", "127.0.0.1:0"},
      surroundings);
  ASSERT_TRUE(eventually([&] { return fs::exists(ticket); })) << head.err();
  const auto add_user = [&](const char* name) {
    return run({tuned_binary(), "user", "add", name, "--cluster", ticket});
  };
  write_text(broken, "");
  ASSERT_TRUE(eventually([&] {
    run({tuned_binary(), "nodes", "--cluster", ticket});
    return head.err().find("journal.db: Input/output error") != std::string::npos;
  }));
  EXPECT_NE(add_user("ann").status, 0);
  fs::remove(broken);
  EXPECT_EQ(add_user("bob").status, 0);
}

TEST_F(FailingCalls, WithAnyLimitOnThreadsARunEndsWellOrWithAnError) {
  write_text(dir / "search.yaml", "command: sh -c 'echo w > model; echo loss=1'\nspace: {x: 1}");
  int status = 1;
  for (int limit = 1; status != 0 && limit < 64; ++limit) {
    SCOPED_TRACE(limit);
    surroundings.env["FAIL_THREADS"] = std::to_string(limit);
    const Finished ended = run(command(), surroundings);
    status = ended.status;
    EXPECT_LE(status, 2) << ended.err;
  }
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace tuned::testing
