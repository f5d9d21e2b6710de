// Small files, through descriptors that close on exec. All throw std::system_error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "net/fd.hpp"

namespace tuned::tune::detail {

/// Names that start so are storage's own, for what is not whole yet.
constexpr std::string_view partial_prefix = ".tuned-";

class OutputFile {
 public:
  enum class Keep { nothing, contents };

  OutputFile(std::filesystem::path path, Keep keep, bool executable = false);
  void write(std::string_view bytes);

 private:
  std::filesystem::path path_;
  net::Fd fd_;
};

/// A file that takes the place of `path` all at once, at finish().
class Replacement {
 public:
  explicit Replacement(std::filesystem::path path);
  void write(std::string_view bytes);
  void finish();

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_;
  OutputFile file_;
  std::string unwritten_;
};

/// Up to `max_bytes` from `offset`. Nothing where the file is missing.
[[nodiscard]] std::string read_part(const std::filesystem::path& path, std::uint64_t offset,
                                    std::size_t max_bytes);

/// Gives a file or folder back the permissions that its owner needs to take it away, and returns
/// its status. That is `none` for a link or a special file, and for what another user keeps closed.
std::filesystem::file_status open_up(const std::filesystem::path& path);

/// As std::filesystem::remove_all, but also through folders that are read-only or unreadable.
void remove_tree(const std::filesystem::path& path);
void remove_tree(const std::filesystem::path& path, std::error_code& error);

}  // namespace tuned::tune::detail
