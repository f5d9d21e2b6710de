#include "runtime/base/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>

namespace tuned::runtime {

spdlog::logger& log() {
  // Never destroyed, since other threads may log while the program exits.
  static spdlog::logger* const logger = [] {
    auto* made = new spdlog::logger("tuned", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("tuned: %l: %v");
    made->set_level(spdlog::level::warn);
    return made;
  }();
  return *logger;
}

}  // namespace tuned::runtime
