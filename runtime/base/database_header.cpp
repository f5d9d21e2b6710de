#include "runtime/base/database_header.hpp"

#include <algorithm>

namespace tuned::runtime {

std::optional<DatabaseHeader> DatabaseHeader::parse(std::string_view bytes) {
  constexpr std::size_t page_size_end = 18;
  if (bytes.size() < page_size_end || !bytes.starts_with("SQLite format 3")) return std::nullopt;
  const auto number_at = [bytes](std::size_t offset, std::size_t length) {
    std::uint32_t number = 0;
    for (const char byte : bytes.substr(std::min(offset, bytes.size()), length)) {
      number = number << 8U | static_cast<unsigned char>(byte);
    }
    return number;
  };
  // The page size's low byte is 1 for pages of 64 KiB, and otherwise 0.
  return DatabaseHeader{.page_bytes = number_at(16, 1) << 8U | number_at(17, 1) << 16U,
                        .has_rollback_journal = number_at(18, 1) == 1,
                        .user_version = number_at(60, 4),
                        .application_id = number_at(68, 4)};
}

}  // namespace tuned::runtime
