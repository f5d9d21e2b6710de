#include <fmt/core.h>

#include <cstdio>
#include <thread>

#include "runtime/cli/listing.hpp"
#include "runtime/cli/log_reader.hpp"

namespace tuned::cli {

int show_logs(const ListFlags& flags, const std::string& id, bool follow) {
  constexpr std::chrono::milliseconds follow_period{250};
  const auto print = [](const std::string& line, bool is_error) {
    if (is_error) static_cast<void>(std::fflush(stdout));
    fmt::print(is_error ? stderr : stdout, "{}\n", line);
  };
  const auto note = [&print](const std::string& text) { print("tuned: " + text, true); };
  LogReader reader(cluster_of(flags), id, {print, note});
  while (reader.read() && follow) {
    static_cast<void>(std::fflush(stdout));
    std::this_thread::sleep_for(follow_period);
  }
  reader.finish();
  return 0;
}

}  // namespace tuned::cli
