#include "tune/program/usage.hpp"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "runtime/base/child/process_tree.hpp"
#include "tune/proto/convert.hpp"

namespace tuned::program {
namespace {

constexpr double bytes_per_kibibyte = 1024;

double in_seconds(const timeval& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

/// Of the process, and of the children that it has waited for. 0 where it is gone.
double processor_time_s(pid_t pid) {
  constexpr int fields_before_the_times = 11;
  const std::string stat = runtime::process_file(pid, "stat");
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));  // Its name may hold spaces.
  std::string skipped;
  for (int field = 0; field < fields_before_the_times; ++field) fields >> skipped;
  double ticks = 0;
  double part = 0;
  for (int field = 0; field < 4 && fields >> part; ++field) ticks += part;
  return ticks / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

}  // namespace

void Usage::read(pid_t pid) {
  double sum_s = 0;
  for (const runtime::TreeMember& member : runtime::tree_of(pid)) {
    sum_s += processor_time_s(member.pid);
    const auto peak =
        runtime::number_after("\nVmHWM:", runtime::process_file(member.pid, "status"));
    peak_memory_bytes = std::max(peak_memory_bytes, bytes_per_kibibyte * static_cast<double>(peak));
  }
  cpu_s = std::max(cpu_s, sum_s);
  // /proc has no memory for one that has ended. Unlike its wrapper, the system call gives that.
  siginfo_t info{};
  rusage ended{};
  ::syscall(SYS_waitid, P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT, &ended);
  read(ended);
}

void Usage::read(const rusage& ended) {
  cpu_s = std::max(cpu_s, in_seconds(ended.ru_utime) + in_seconds(ended.ru_stime));
  peak_memory_bytes =
      std::max(peak_memory_bytes, bytes_per_kibibyte * static_cast<double>(ended.ru_maxrss));
}

void add_earlier_attempts(const tune::proto::Begin& begin, tune::Metrics& metrics) {
  if (begin.iteration() == 0) return;
  tune::Metrics earlier = tune::detail::from_proto(begin.metrics());
  earlier.emplace("wall_s", begin.seconds());  // A checkpoint of an older release has none.
  for (const char* time : {"wall_s", "cpu_s"}) metrics[time] += earlier[time];
  double& peak = metrics["peak_memory_bytes"];
  peak = std::max(peak, earlier["peak_memory_bytes"]);
}

}  // namespace tuned::program
