#include "tune/program/command_starter.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

#include "runtime/base/files/files.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::program {
namespace {

class StartingCommands : public ::testing::Test {
 protected:
  CommandStarter::Started start(const std::vector<std::string>& words) {
    CommandStarter::Streams streams;
    for (int number = 0; net::Fd & stream : streams) {
      stream = net::Fd(::open((folder_ / std::to_string(number++)).c_str(),
                              O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    }
    const std::vector<std::string> settings{"NAME=value"};
    const auto started = CommandStarter::get().start(words, settings, folder_.path(), streams);
    if (started.pid > 0) {
      EXPECT_EQ(::wait4(started.pid, &status_, __WALL, &usage_), started.pid);
    }
    return started;
  }

  std::string output_of(const std::string& script) {
    EXPECT_EQ(start({"sh", "-c", script}).error, 0);
    return read_whole(folder_ / "1");
  }

  testing::TemporaryFolder folder_;
  int status_ = 0;
  rusage usage_{};
};

TEST_F(StartingCommands, GivesAChildWithItsOwnStreamsFolderAndVariables) {
  EXPECT_EQ(output_of("echo $PPID $NAME; echo three >&3; echo made > file; exit 7"),
            std::to_string(::getpid()) + " value\n");
  EXPECT_EQ(WEXITSTATUS(status_), 7);
  EXPECT_EQ(read_whole(folder_ / "3"), "three\n");
  EXPECT_EQ(read_whole(folder_ / "file"), "made\n");
  EXPECT_EQ(output_of("ls /proc/$$/fd; :"), "0\n1\n2\n3\n4\n");
  siginfo_t info{};
  EXPECT_EQ(::waitid(P_ALL, 0, &info, WEXITED | WNOHANG), -1) << "it sees the starter";
}

TEST_F(StartingCommands, TellsWhyACommandCannotRun) {
  EXPECT_EQ(start({"./missing"}).error, ENOENT);
  EXPECT_EQ(start({"true", std::string(1 << 20, 'x')}).error, E2BIG);
  EXPECT_EQ(start({"true", std::string(8 << 20, 'x')}).error, E2BIG);
  EXPECT_EQ(output_of("echo well"), "well\n");
}

TEST_F(StartingCommands, GoesOnAfterTheStarterIsStoppedOrKilled) {
  EXPECT_EQ(output_of("echo first"), "first\n");
  for (const int signal : {SIGSTOP, SIGKILL}) {
    const pid_t starter = CommandStarter::get().pid();
    ::kill(starter, signal);
    siginfo_t info{};
    ::waitid(P_PID, static_cast<id_t>(starter), &info, WEXITED | WSTOPPED | WNOWAIT | __WALL);
    EXPECT_EQ(output_of("echo again"), "again\n");
  }
}

TEST_F(StartingCommands, HoldsNoDescriptorOfThisProcess) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe2(ends.data(), O_CLOEXEC), 0);
  const net::Fd reader(ends[0]);
  EXPECT_EQ(output_of("echo first"), "first\n");
  ::close(ends[1]);
  pollfd hang_up{reader.get(), POLLIN, 0};
  EXPECT_EQ(::poll(&hang_up, 1, 0), 1);
}

TEST_F(StartingCommands, ACommandsPeakMemoryIsItsOwn) {
  start({"true"});
  const long before_kib = usage_.ru_maxrss;
  const std::string ballast(std::size_t{128} << 20U, 'x');
  start({"true", ballast.substr(ballast.size() - 1)});
  EXPECT_LT(usage_.ru_maxrss, before_kib + (32 << 10));
}

}  // namespace
}  // namespace tuned::program
