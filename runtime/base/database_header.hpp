// The header of an SQLite file. It is read by hand, since SQLite may write to a file that it has
// merely opened.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tuned::runtime {

struct DatabaseHeader {
  static constexpr std::size_t size = 100;

  /// Gives nothing where a file that starts with `bytes` is no database, or ends before its page
  /// size.
  [[nodiscard]] static std::optional<DatabaseHeader> parse(std::string_view bytes);

  std::uint32_t page_bytes = 0;
  bool has_rollback_journal = false;  ///< In place of a write-ahead log.
  std::uint32_t user_version = 0;
  std::uint32_t application_id = 0;
};

}  // namespace tuned::runtime
