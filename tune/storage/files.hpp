// Small files, through descriptors that close on exec. All throw std::system_error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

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

}  // namespace tuned::tune::detail
