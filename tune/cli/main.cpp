#include <iostream>
#include <tuned/error.hpp>

#include "tune/cli/command_line.hpp"

namespace tuned::cli {
namespace {

int status_of(ErrorCode code) {
  const bool is_bad_input = code == ErrorCode::invalid_argument || code == ErrorCode::not_found ||
                            code == ErrorCode::permission_denied ||
                            code == ErrorCode::limit_exceeded;
  return is_bad_input ? status_bad_input : status_failed;
}

}  // namespace
}  // namespace tuned::cli

int main(int argc, char** argv) {
  try {
    return tuned::cli::run_command_line(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "tuned: " << error.what() << '\n';
    const auto* own = dynamic_cast<const tuned::Error*>(&error);
    return own != nullptr ? tuned::cli::status_of(own->code()) : tuned::cli::status_failed;
  }
}
