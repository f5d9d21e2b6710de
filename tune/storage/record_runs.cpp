// The part of Record that one run leaves for the next.
#include "tune/storage/code.hpp"
#include "tune/storage/record.hpp"

namespace tuned::tune::detail {

Record::Past Record::begin_run(const proto::Code& code) {
  Past past;
  for (auto rows = database_.query("SELECT key, value FROM experiment"); rows.next();) {
    if (rows.text(0) == "seconds") past.seconds = rows.real(1);
    if (rows.text(0) == "closed_in_boot") past.closed_in_boot = rows.text(1);
  }
  database_.change("DELETE FROM experiment WHERE key = 'closed_in_boot'");
  code_version_ = version_of(code);
  for (const proto::Code::Part& part : code.parts()) {
    database_.change("INSERT OR IGNORE INTO code VALUES (?, ?, ?, ?)", code_version_, part.kind(),
                     part.name(), part.content());
  }
  return past;
}

void Record::set_seconds(double seconds) {
  database_.change("INSERT OR REPLACE INTO experiment VALUES ('seconds', ?)", seconds);
}

void Record::set_closed(const std::string& boot_id) {
  database_.change("INSERT OR REPLACE INTO experiment VALUES ('closed_in_boot', ?)", boot_id);
}

}  // namespace tuned::tune::detail
