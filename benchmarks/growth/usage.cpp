// Usage: tuned_usage COMMAND...
// After the command's own output, prints the CPU seconds of all its processes, and the peak bytes
// of the largest.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);  // A process whose parent ends still counts as ours.
  const pid_t command = ::fork();
  if (command == 0) {
    ::execvp(argv[1], argv + 1);
    ::_exit(127);
  }
  int status = 0;
  if (::waitpid(command, &status, 0) != command || status != 0) return 1;
  while (::wait(nullptr) > 0) continue;

  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  std::printf("%f %ld\n", seconds(usage.ru_utime) + seconds(usage.ru_stime),
              usage.ru_maxrss * 1024);
}
