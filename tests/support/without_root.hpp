// For tests that also run under without_root.sh.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace tuned::testing {

/// What starts a daemon as an ordinary user. Null outside that script.
inline const char* confining_daemon() { return std::getenv("TUNED_TEST_DAEMON"); }

/// The id on the host of a live worker whose getpid() gave `own`. A confined one has two.
inline int on_the_host(int own) {
  if (confining_daemon() == nullptr) return own;
  for (const std::filesystem::path& process : std::filesystem::directory_iterator("/proc")) {
    const std::string id = process.filename();
    std::ifstream status(process / "status");
    for (std::string line; std::getline(status, line);) {
      if (line == "NSpid:\t" + id + '\t' + std::to_string(own)) return std::stoi(id);
    }
  }
  return own;  // The admin's.
}

}  // namespace tuned::testing
