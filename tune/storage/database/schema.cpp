#include "tune/storage/database/schema.hpp"

#include <utility>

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
  code TEXT NOT NULL DEFAULT '',
  cut_short INTEGER NOT NULL DEFAULT 0,
  revision INTEGER NOT NULL DEFAULT 0,
  rerun_of INTEGER,
  retries INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE revisions (
  id INTEGER PRIMARY KEY,
  version TEXT NOT NULL,
  is_current INTEGER NOT NULL,
  earlier_best INTEGER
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

// Format 1 ranked all trials together, so they make one revision, whose code is the newest trial's.
// It did not store why a trial was stopped. A scheduler's mark is that another trial was better at
// that iteration and went on, which cannot have happened to one that reached a target.
constexpr const char* from_format_1 = R"(
BEGIN IMMEDIATE;
ALTER TABLE trials ADD COLUMN cut_short INTEGER NOT NULL DEFAULT 0;
ALTER TABLE trials ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE trials ADD COLUMN rerun_of INTEGER;
ALTER TABLE trials ADD COLUMN retries INTEGER NOT NULL DEFAULT 0;
CREATE TABLE revisions (
  id INTEGER PRIMARY KEY,
  version TEXT NOT NULL,
  is_current INTEGER NOT NULL,
  earlier_best INTEGER
);
INSERT INTO revisions
  SELECT 0, substr(code, -12), 1, NULL FROM trials WHERE code != '' ORDER BY id DESC LIMIT 1;
WITH costs AS (
  SELECT trial, iteration, iteration = max(iteration) OVER (PARTITION BY trial) AS is_last,
    metric.value * (SELECT iif(value = 'max', -1, 1) FROM experiment WHERE key = 'mode') AS cost
  FROM reports, json_each(reports.metrics) AS metric
  WHERE metric.key = (SELECT value FROM experiment WHERE key = 'metric')
    AND metric.type IN ('real', 'integer')
    AND EXISTS (SELECT 1 FROM trials WHERE state = 'stopped')
), leaders AS (
  SELECT iteration, min(cost) AS cost FROM costs WHERE NOT is_last GROUP BY iteration
)
UPDATE trials SET cut_short = 1 WHERE state = 'stopped' AND id IN (
  SELECT trial FROM costs JOIN leaders USING (iteration)
  WHERE is_last AND leaders.cost < costs.cost);
PRAGMA user_version = 2;
COMMIT;
)";

}  // namespace

const char* record_schema() { return schema; }

void upgrade_record(runtime::Database& database, std::int64_t format) {
  if (format == 1) database.run_script(from_format_1);
}

void view_as_current(runtime::Database& database, std::int64_t format) {
  if (format != 1) return;
  runtime::Database copy(
      "");  // SQLite keeps it in memory, and what outgrows that in a nameless file.
  database.copy_to(copy);
  upgrade_record(copy, format);
  database = std::move(copy);
}

}  // namespace tuned::tune::detail
