// The part of Record that stores what one run leaves for the next.
#include <chrono>

#include "tune/storage/changes/code.hpp"
#include "tune/storage/database/record.hpp"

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
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  database_.change("INSERT OR REPLACE INTO experiment VALUES ('seconds', ?), ('last_active', ?)",
                   seconds, now.count());
}

double Record::last_active_s() {
  auto rows = database_.query("SELECT value FROM experiment WHERE key = 'last_active'");
  return rows.next() ? rows.real(0) : 0;
}

void Record::add_convention(const proto::Convention& convention) {
  database_.change("INSERT OR REPLACE INTO experiment VALUES (?, ?)", convention.key(),
                   convention.value());
}

std::vector<proto::Convention> Record::conventions() {
  std::vector<proto::Convention> conventions;
  // Units bind later runs only once some trial has a value in them.
  for (auto rows = database_.query("SELECT key, value FROM experiment WHERE key LIKE 'unit:%' AND "
                                   "EXISTS (SELECT 1 FROM trials WHERE state IN ('completed', "
                                   "'stopped') OR newest_checkpoint > 0)");
       rows.next();) {
    conventions.emplace_back().set_key(rows.text(0));
    conventions.back().set_value(rows.text(1));
  }
  return conventions;
}

void Record::set_closed(const std::string& boot_id) {
  database_.change("INSERT OR REPLACE INTO experiment VALUES ('closed_in_boot', ?)", boot_id);
}

}  // namespace tuned::tune::detail
