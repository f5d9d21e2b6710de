// The record's tables, in this format and in earlier ones.
#pragma once

#include <cstdint>

#include "runtime/base/database.hpp"

namespace tuned::tune::detail {

/// The statements that make a new record's tables.
[[nodiscard]] const char* record_schema();
/// Migrates a record that has `format`, in one transaction.
void upgrade_record(runtime::Database& database, std::int64_t format);
/// Lets a record that has `format` be read like a current one, and leaves its file as it is.
void view_as_current(runtime::Database& database, std::int64_t format);

}  // namespace tuned::tune::detail
