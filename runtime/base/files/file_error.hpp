// What the file layer throws: always a FileError. std::filesystem still throws its own kind.
#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <system_error>
#include <tuned/error.hpp>

namespace tuned {

/// A failed system call on a file, with its errno.
class FileError : public Error {
 public:
  /// For a caller that classifies it, since only the caller knows whose file it is. Its code is
  /// `failed`, so no transfer takes it for a lost link or a missing remote file. `action` reads
  /// like "cannot write ".
  FileError(int number, const char* action, const std::filesystem::path& path);
  FileError(int number, ErrorCode code, const std::string& message);
  [[nodiscard]] std::error_code cause() const noexcept { return cause_; }

 private:
  std::error_code cause_;
};

/// The errno of a FileError or a std::system_error, such as std::filesystem's. Otherwise none.
[[nodiscard]] std::error_code errno_of(const std::exception& error);
/// Returns `error` if it is an Error with a meaningful code, unlike a FileError that is `failed`.
[[nodiscard]] const Error* classified(const std::exception& error);

/// Throws a FileError whose code and advice fit `error`, an errno, on a node. `what` reads like
/// "cannot write /a/b".
[[noreturn]] void fail(int error, const std::string& what);

constexpr const char* node_is_stopping = "the node is stopping";
/// Throws the Error `cancelled`.
void throw_if_stopped(const std::stop_token& stop, const char* why = "it was cancelled.");

}  // namespace tuned
