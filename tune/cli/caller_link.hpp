#pragma once

#include <mutex>
#include <string>
#include <tuned/tune/options.hpp>

#include "net/fd.hpp"
#include "runtime/cli/listing.hpp"
#include "tune/experiment/trial/caller.hpp"

namespace tuned::cli {

/// JSON lines on a socket to the program that started `tuned run --caller`. It answers each message
/// but the last, which is "results" or "error". Its answer to "hello" lists under "wants" which of
/// "trial", "report" and "end" it gets.
class CallerLink {
 public:
  /// Takes the socket, and greets the caller. From here on, this process ends with the caller.
  explicit CallerLink(int socket);

  /// Gives the caller the say that it wants. This must outlive the search.
  [[nodiscard]] tune::detail::Caller join(tune::Options& options);
  void send_results(Json results);
  void send_error(const std::string& message);

 private:
  void send(const Json& message);
  /// From any thread. Throws the caller's error.
  Json ask(const Json& question);
  [[nodiscard]] bool wants(const char* type) const;

  net::Fd socket_;
  std::mutex mutex_;  ///< Held from a question to its answer.
  Json wishes_;
};

}  // namespace tuned::cli
