#include "runtime/base/files/file_error.hpp"

#include <cerrno>

namespace tuned {
inline namespace base {

FileError::FileError(int number, const char* action, const std::filesystem::path& path)
    : Error(ErrorCode::failed,
            action + path.native() + ": " + std::generic_category().message(number)),
      cause_(number, std::generic_category()) {}

std::error_code errno_of(const std::exception& error) {
  if (const auto* own = dynamic_cast<const FileError*>(&error)) return own->cause();
  const auto* system = dynamic_cast<const std::system_error*>(&error);
  return system != nullptr ? system->code() : std::error_code();
}

const Error* classified(const std::exception& error) {
  return errno_of(error) ? nullptr : dynamic_cast<const Error*>(&error);
}

void fail(int error, const std::string& what) {
  const std::string message = what + ": " + std::generic_category().message(error);
  switch (error) {
    case ENOSPC:
    case EDQUOT:
      throw Error(ErrorCode::limit_exceeded,
                  what +
                      ": the disk is full. Free some space, or give the node a state folder on a "
                      "larger disk.");
    case EMFILE:
      throw Error(ErrorCode::limit_exceeded, message + ". Raise the limit with `ulimit -n`.");
    case ENOMEM:
    case EFBIG:
      throw Error(ErrorCode::limit_exceeded, message);
    case ENOENT:
      throw Error(ErrorCode::not_found, message);
    case EACCES:
    case EPERM:
    case EROFS:
      throw Error(ErrorCode::permission_denied, message);
    case EISDIR:
    case ENOTDIR:
    case ELOOP:
    case ENAMETOOLONG:
      throw Error(ErrorCode::invalid_argument, message);
    default:
      throw Error(ErrorCode::unavailable, message);
  }
}

void throw_if_stopped(const std::stop_token& stop, const char* why) {
  if (stop.stop_requested()) throw Error(ErrorCode::cancelled, why);
}

}  // namespace base
}  // namespace tuned
