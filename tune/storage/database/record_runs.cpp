// The part of Record that stores what one run leaves for the next, and the revisions of its code.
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

std::string Record::command_of(int trial_id) {
  auto rows = database_.query(
      "SELECT version FROM trials JOIN revisions ON revisions.id = max(revision, ~revision) "
      "WHERE trials.id = ?",
      trial_id);
  return rows.next() ? setting("command:" + rows.text(0)) : "";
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
  set_setting(convention.key(), convention.value());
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

std::map<int, Record::Revision> Record::revisions() {
  std::map<int, Revision> all;
  auto rows =
      database_.query("SELECT id, version, is_current, coalesce(earlier_best, -1) FROM revisions");
  while (rows.next()) {
    Revision& revision = all[rows.count(0)];
    revision.is_current = rows.count(2) != 0;
    if (rows.count(3) >= 0) revision.earlier_best = rows.count(3);
    auto parts =
        database_.query("SELECT kind, name, content FROM code WHERE version = ?", rows.text(1));
    while (parts.next()) {
      proto::Code::Part& part = *revision.code.add_parts();
      part.set_kind(parts.text(0));
      part.set_name(parts.text(1));
      part.set_content(parts.text(2));
    }
  }
  return all;
}

std::map<std::string, proto::Code> Record::settings_by_version() {
  std::map<std::string, proto::Code> all;
  auto rows = database_.query("SELECT version, name, content FROM code WHERE kind = 'setting'");
  while (rows.next()) {
    proto::Code::Part& part = *all[rows.text(0)].add_parts();
    part.set_kind("setting");
    part.set_name(rows.text(1));
    part.set_content(rows.text(2));
  }
  return all;
}

void Record::enter_revision(int id, std::optional<int> earlier_best) {
  database_.change("INSERT OR IGNORE INTO revisions VALUES (?, '', 0, nullif(?, -1))", id,
                   earlier_best.value_or(-1));
  database_.change("UPDATE revisions SET is_current = id = ?1, version = iif(id = ?1, ?2, version)",
                   id, code_version_);
}

void Record::merge_revision(int id) {
  database_.change(
      "UPDATE trials SET revision = (SELECT id FROM revisions WHERE is_current) WHERE revision = ?",
      id);
  database_.change(
      "UPDATE trials SET revision = ~(SELECT id FROM revisions WHERE is_current) WHERE revision = "
      "?",
      ~id);
  database_.change("DELETE FROM revisions WHERE id = ?", id);
}

void Record::reopen(const std::map<int, bool>& afresh_by_id) {
  for (const auto& [trial_id, afresh] : afresh_by_id) reopen(trial_id, afresh);
  // Once for all, since `ends` has no index by trial.
  database_.change(
      "DELETE FROM ends WHERE trial IN (SELECT id FROM trials WHERE state = 'pending')");
}

void Record::reopen(int trial_id, bool afresh) {
  database_.change(
      "UPDATE trials SET state = 'pending', failures = 0, error = '', synced = 0, cut_short = 0, "
      "retries = retries + 1 WHERE id = ? AND state IN ('completed', 'stopped', 'failed')",
      trial_id);
  database_.change(
      "UPDATE trials SET revision = (SELECT id FROM revisions WHERE is_current) WHERE id = ?",
      trial_id);
  if (!afresh) return;
  database_.change(
      "UPDATE trials SET state = 'pending', iteration = 0, metrics = '{}', failures = 0, "
      "error = '', newest_checkpoint = 0, has_scored_checkpoint = 0, code = '' WHERE id = ?",
      trial_id);
  database_.change("DELETE FROM reports WHERE trial = ?", trial_id);
  database_.change("DELETE FROM dropped_reports WHERE trial = ?", trial_id);
}

void Record::take_over(int trial_id, const proto::TrialRow& source) {
  database_.change(
      "UPDATE trials SET cloned_from = ?, newest_checkpoint = ?, attempts = ?, code = ? "
      "WHERE id = ?",
      source.id(), source.newest_checkpoint(), source.attempts(), source.code(), trial_id);
  database_.change(
      "INSERT INTO reports SELECT ?1 + iteration, ?2, iteration, metrics, seconds, timestamp "
      "FROM reports WHERE trial = ?3 AND iteration <= ?4",
      last_sequence_, trial_id, source.id(), source.newest_checkpoint());
  last_sequence_ += source.newest_checkpoint();
}

}  // namespace tuned::tune::detail
