#include "tune/storage/schema.hpp"

namespace tuned::tune::detail {
namespace {

constexpr const char* schema = R"(
CREATE TABLE experiment (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE space (name TEXT PRIMARY KEY, domain TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE shared_data (position INTEGER PRIMARY KEY, hash TEXT NOT NULL);
CREATE TABLE code (
  version TEXT NOT NULL,
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  content TEXT NOT NULL,
  PRIMARY KEY (version, kind, name)
) WITHOUT ROWID;
CREATE TABLE trials (
  id INTEGER PRIMARY KEY,
  state TEXT NOT NULL,
  params TEXT NOT NULL,
  iteration INTEGER NOT NULL DEFAULT 0,
  metrics TEXT NOT NULL DEFAULT '{}',
  attempts INTEGER NOT NULL DEFAULT 0,
  failures INTEGER NOT NULL DEFAULT 0,
  node TEXT NOT NULL DEFAULT '',
  error TEXT NOT NULL DEFAULT '',
  newest_checkpoint INTEGER NOT NULL DEFAULT 0,
  has_scored_checkpoint INTEGER NOT NULL DEFAULT 0,
  synced INTEGER NOT NULL DEFAULT 0,
  cloned_from INTEGER,
  code TEXT NOT NULL DEFAULT ''
);
CREATE TABLE starts (sequence INTEGER PRIMARY KEY, trial INTEGER NOT NULL);
CREATE TABLE reports (
  sequence INTEGER PRIMARY KEY,
  trial INTEGER NOT NULL,
  iteration INTEGER NOT NULL,
  metrics TEXT NOT NULL,
  seconds REAL NOT NULL,
  timestamp REAL NOT NULL,
  UNIQUE (trial, iteration)
);
CREATE TABLE dropped_reports (
  sequence INTEGER PRIMARY KEY,
  trial INTEGER NOT NULL,
  iteration INTEGER NOT NULL,
  metrics TEXT NOT NULL,
  seconds REAL NOT NULL,
  timestamp REAL NOT NULL,
  UNIQUE (trial, iteration)
);
CREATE TABLE ends (sequence INTEGER PRIMARY KEY, trial INTEGER NOT NULL);
)";

}  // namespace

const char* record_schema() { return schema; }

// Format 1 is the only one so far.
void upgrade_record(runtime::Database& /*database*/, std::int64_t /*format*/) {}
void view_as_current(runtime::Database& /*database*/, std::int64_t /*format*/) {}

}  // namespace tuned::tune::detail
