#pragma once

#include <filesystem>

#include "net/fd.hpp"

namespace tuned::tune::detail {

/// While it lives, what the process writes to the descriptor `stream` is appended to `log`.
class Redirection {
 public:
  Redirection(int stream, const std::filesystem::path& log);
  Redirection(const Redirection&) = delete;
  Redirection& operator=(const Redirection&) = delete;
  ~Redirection();

 private:
  int stream_;
  net::Fd former_;
};

}  // namespace tuned::tune::detail
