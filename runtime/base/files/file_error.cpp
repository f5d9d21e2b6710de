#include "runtime/base/files/file_error.hpp"

#include <cerrno>

namespace tuned {
namespace {

ErrorCode code_on_a_node(int error) {
  switch (error) {
    case ENOSPC:
    case EDQUOT:
    case EMFILE:
    case ENOMEM:
    case EFBIG:
      return ErrorCode::limit_exceeded;
    case ENOENT:
      return ErrorCode::not_found;
    case EACCES:
    case EPERM:
    case EROFS:
      return ErrorCode::permission_denied;
    case EISDIR:
    case ENOTDIR:
    case ELOOP:
    case ENAMETOOLONG:
      return ErrorCode::invalid_argument;
    default:
      return ErrorCode::unavailable;
  }
}

}  // namespace

FileError::FileError(int number, ErrorCode code, const std::string& message)
    : Error(code, message), cause_(number, std::generic_category()) {}

FileError::FileError(int number, const char* action, const std::filesystem::path& path)
    : FileError(number, ErrorCode::failed,
                action + path.native() + ": " + std::generic_category().message(number)) {}

std::error_code errno_of(const std::exception& error) {
  if (const auto* own = dynamic_cast<const FileError*>(&error)) return own->cause();
  const auto* system = dynamic_cast<const std::system_error*>(&error);
  return system != nullptr ? system->code() : std::error_code();
}

const Error* classified(const std::exception& error) {
  const auto* own = dynamic_cast<const Error*>(&error);
  return own != nullptr && own->code() == ErrorCode::failed && errno_of(error) ? nullptr : own;
}

void fail(int error, const std::string& what) {
  std::string why = std::generic_category().message(error);
  if (error == EMFILE) why += ". Raise the limit with `ulimit -n`.";
  if (error == ENOSPC || error == EDQUOT)
    why = "the disk is full. Free some space, or give the node a state folder on a larger disk.";
  throw FileError(error, code_on_a_node(error), what + ": " + why);
}

void throw_if_stopped(const std::stop_token& stop, const char* why) {
  if (stop.stop_requested()) throw Error(ErrorCode::cancelled, why);
}

}  // namespace tuned
