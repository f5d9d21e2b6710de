#include <fmt/format.h>

#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {
namespace {

/// Programs that keep a file open while they train.
class OpenFiles : public CommandTest {
 protected:
  /// `start` runs once, and `epoch` for each `e` from 1 to 5, of which 2 count.
  void train(const std::string& start, const std::string& epoch) {
    write_text(dir / "train.py",
               fmt::format("import mmap, os, sqlite3, sys, time\nd = sys.argv[1]\n"
                           "say = lambda: print(f'loss={{1 / e}}')\n{}\n"
                           "for e in range(1, 6):\n  time.sleep(0.4); {}\n",
                           start, epoch));
    const Finished finished = tuned_run(
        "command: /usr/bin/python3 -S train.py {checkpoint_dir}\nmax_iterations: 2", {"--json"});
    ASSERT_EQ(finished.status, 0) << finished.err;
    best = Json::parse(finished.out)["best"];
  }
};

TEST_F(OpenFiles, OneInTheCheckpointDoesNotKeepItFromBeingTaken) {
  const std::string save = "open(d + '/model', 'w').write(str(e)); o.write(b'x'); o.flush()";
  for (const std::string& epoch : {save + "; say()", "say(); " + save}) {
    train("o = open(d + '/predictions', 'ab')", epoch);
    EXPECT_EQ(text_of(home_of(best) / "checkpoint_000002/model"), "2") << epoch;
    EXPECT_EQ(text_of(home_of(best) / "checkpoint_000002/predictions"), "xx") << epoch;
  }
}

TEST_F(OpenFiles, OneThatIsWrittenInPlaceIsKeptAsOfTheLastIteration) {
  const std::string start = "o = open('w', 'w+b', 0); o.write(b'0'); m = mmap.mmap(o.fileno(), 1)";
  for (const char* epoch : {"m[0] = 48 + e; say()", "o.seek(0); o.write(b'%d' % e); say()",
                            "say(); o.seek(0); o.write(b'%d' % e)"}) {
    train(start, epoch);
    EXPECT_EQ(text_of(home_of(best) / "w"), "2") << epoch;
  }
}

TEST_F(OpenFiles, SoIsADatabase) {
  for (const char* mode : {"wal", "delete"}) {
    train(fmt::format("db = sqlite3.connect('h.db'); db.execute('pragma journal_mode={}')\n"
                      "db.execute('create table h(e)')",
                      mode),
          "db.execute('insert into h values(?)', (e,)); db.commit(); say()");
    EXPECT_EQ(
        run({"/usr/bin/python3", "-c",
             "import sqlite3; print(*sqlite3.connect('h.db').execute('select max(e) from h'))"},
            {.cwd = home_of(best)})
            .out,
        "(2,)\n")
        << mode;
  }
}

TEST_F(OpenFiles, WhatPythonHasBufferedIsKept) {
  train("o = open('history', 'w')", "say(); o.write(f'{e}\\n')");
  EXPECT_THAT(text_of(home_of(best) / "history"), ::testing::StartsWith("1\n2\n"));
}

TEST_F(OpenFiles, ABufferThatIsLostIsNamed) {
  train("import signal; signal.signal(2, signal.SIG_DFL); o = open('history', 'w')",
        "say(); o.write(f'{e}\\n')");
  EXPECT_THAT(best["error"], HasSubstr("history open"));
}

TEST_F(OpenFiles, RowsThatAreAppendedAtAnyTimeRaiseNoDoubt) {
  train("open('steps', 'w').write('step\\n')",
        "open('model', 'w').write(str(e)); say()\n"
        "  for s in range(2): time.sleep(0.1); open('steps', 'a').write('1\\n')");
  EXPECT_EQ(text_of(home_of(best) / "model"), "2");
}

}  // namespace
}  // namespace tuned::testing
