#include "tune/storage/database/record.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sstream>

#include "net/keys.hpp"
#include "runtime/base/text.hpp"
#include "tune/proto/words.hpp"
#include "tune/storage/database/json.hpp"

namespace tuned::tune::detail {
namespace {

constexpr const char* trials_from = R"(
SELECT id, state, params, iteration, metrics, attempts, failures, node, error, newest_checkpoint,
  has_scored_checkpoint, synced, coalesce(cloned_from, -1), code, cut_short, revision,
  revision != coalesce((SELECT id FROM revisions WHERE is_current), 0), coalesce(rerun_of, -1),
  retries
FROM trials WHERE id >= ? ORDER BY id)";

proto::TrialRow read_trial(const Database::Rows& rows) {
  proto::TrialRow trial;
  trial.set_id(rows.count(0));
  trial.set_state(static_cast<int>(state_named(rows.text(1))));
  *trial.mutable_params() = parse_params(rows.text(2));
  trial.set_iteration(rows.count(3));
  *trial.mutable_metrics() = parse_metrics(rows.text(4));
  trial.set_attempts(rows.count(5));
  trial.set_failures(rows.count(6));
  trial.set_node(rows.text(7));
  trial.set_error(rows.text(8));
  trial.set_newest_checkpoint(rows.count(9));
  trial.set_has_scored_checkpoint(rows.count(10) != 0);
  trial.set_synced(rows.count(11) != 0);
  if (rows.count(12) >= 0) trial.set_cloned_from(rows.count(12));
  trial.set_code(rows.text(13));
  trial.set_cut_short(rows.count(14) != 0);
  trial.set_revision(rows.count(15));
  trial.set_is_earlier(rows.count(16) != 0);
  if (rows.count(17) >= 0) trial.set_rerun_of(rows.count(17));
  trial.set_retries(rows.count(18));
  return trial;
}

proto::Iteration read_iteration(const Database::Rows& rows) {
  proto::Iteration row;
  row.set_trial(rows.count(1));
  row.set_number(rows.count(2));
  parse_metrics(rows.text(3), row);
  row.set_seconds(rows.real(4));
  row.set_timestamp(rows.real(5));
  return row;
}

std::string checkpoints_key(int trial_id) { return fmt::format("checkpoints:{}", trial_id); }

}  // namespace

std::optional<Record::Description> Record::description() {
  if (database_.number("SELECT count(*) FROM experiment") == 0) return std::nullopt;
  Description description{{}, std::stoull(setting("seed"))};
  proto::Identity& identity = description.identity;
  identity.set_metric(setting("metric"));
  identity.set_maximize(setting("mode") == "max");
  identity.set_score(static_cast<int>(score_named(setting("score"))));
  identity.set_objectives(setting("objectives"));
  identity.set_constraints(setting("constraints"));
  for (auto rows = database_.query("SELECT name, domain FROM space ORDER BY name"); rows.next();) {
    proto::Identity::Domain& domain = *identity.add_space();
    domain.set_name(rows.text(0));
    domain.set_definition(rows.text(1));
  }
  for (auto rows = database_.query("SELECT hash FROM shared_data ORDER BY position");
       rows.next();) {
    identity.add_shared_hashes(rows.text(0));
  }
  return description;
}

void Record::describe(const Description& description) {
  const proto::Identity& identity = description.identity;
  set_objective(identity);
  set_goals(identity);
  database_.change(
      "INSERT INTO experiment VALUES ('seed', ?), "
      "('created', strftime('%Y-%m-%dT%H:%M:%SZ', 'now'))",
      std::to_string(description.seed));
  set_space(identity);
  for (int position = 0; position < identity.shared_hashes_size(); ++position) {
    database_.change("INSERT INTO shared_data (position, hash) VALUES (?, ?)", position,
                     identity.shared_hashes(position));
  }
}

void Record::set_objective(const proto::Identity& identity) {
  database_.change(
      "INSERT OR REPLACE INTO experiment VALUES ('metric', ?), ('mode', ?), ('score', ?)",
      identity.metric(), identity.maximize() ? "max" : "min",
      score_name(static_cast<Score>(identity.score())));
}

bool Record::set_goals(const proto::Identity& identity) {
  if (setting("objectives") == identity.objectives() &&
      setting("constraints") == identity.constraints())
    return false;
  set_setting("objectives", identity.objectives());
  set_setting("constraints", identity.constraints());
  return true;
}

std::string Record::setting(std::string_view key) {
  auto rows = database_.query("SELECT value FROM experiment WHERE key = ?", key);
  return rows.next() ? rows.text(0) : "";
}

void Record::set_setting(std::string_view key, std::string_view value) {
  database_.change("INSERT OR REPLACE INTO experiment VALUES (?, ?)", key, value);
}

std::string Record::salt() {
  database_.change("INSERT OR IGNORE INTO experiment VALUES ('salt', ?)", net::random_id());
  return setting("salt");
}

std::string Record::id() {
  database_.change("INSERT OR IGNORE INTO experiment VALUES ('id', ?)", net::random_id());
  commit();
  return setting("id");
}

void Record::add_trial(const proto::TrialRow& trial) {
  database_.change(
      "INSERT INTO trials (id, state, params, rerun_of, revision) VALUES (?, 'pending', ?, "
      "nullif(?, -1), coalesce((SELECT id FROM revisions WHERE is_current), 0))",
      trial.id(), exact_json(trial.params()), trial.has_rerun_of() ? trial.rerun_of() : -1);
  database_.change("INSERT INTO starts (sequence, trial) VALUES (?, ?)", ++last_sequence_,
                   trial.id());
}

void Record::add_clone(const proto::Clone& clone) {
  const proto::TrialRow& trial = clone.trial();
  add_trial(trial);
  database_.change("UPDATE trials SET cloned_from = ?, newest_checkpoint = ? WHERE id = ?",
                   trial.cloned_from(), trial.newest_checkpoint(), trial.id());
  if (clone.has_iteration()) add_iteration(clone.iteration());
}

void Record::start_attempt(const proto::Start& start) {
  database_.change(
      "UPDATE trials SET state = 'running', attempts = ?1, node = ?2, newest_checkpoint = ?3, "
      "error = '', code = iif(substr(code, -length(?4)) = ?4, code, trim(code || ' ' || ?4)) "
      "WHERE id = ?5",
      start.attempt() + 1, as_utf8(start.place().node()), start.iteration(), code_version_,
      start.trial());
  // A replay must show what the scheduler saw, and when: that was each iteration's first report.
  if (start.attempt() > 0) {
    database_.change(
        "INSERT OR IGNORE INTO dropped_reports "
        "SELECT sequence, trial, iteration, metrics, seconds, timestamp FROM reports "
        "WHERE trial = ? AND iteration > ?",
        start.trial(), start.iteration());
  }
  database_.change("DELETE FROM reports WHERE trial = ? AND iteration > ?", start.trial(),
                   start.iteration());
}

void Record::add_iteration(const proto::Iteration& row) {
  if (row.amends()) {
    return database_.change(
        "UPDATE reports SET metrics = json_patch(metrics, ?) WHERE trial = ? AND iteration = ?",
        exact_json(row.metrics()), row.trial(), row.number());
  }
  database_.change(
      "INSERT INTO reports (sequence, trial, iteration, metrics, seconds, timestamp) "
      "VALUES (?, ?, ?, ?, ?, ?)",
      ++last_sequence_, row.trial(), row.number(), exact_json(row), row.seconds(), row.timestamp());
}

void Record::set_checkpoint(int trial_id, int iteration) {
  database_.change("UPDATE trials SET newest_checkpoint = ? WHERE id = ?", iteration, trial_id);
}

void Record::set_kept_checkpoints(int trial_id, const std::set<int>& iterations) {
  const std::string key = checkpoints_key(trial_id);
  if (iterations.size() > 1) return set_setting(key, fmt::to_string(fmt::join(iterations, " ")));
  database_.change("DELETE FROM experiment WHERE key = ?", key);  // The trial's row names it.
}

std::set<int> Record::kept_checkpoints(const proto::TrialRow& trial) {
  std::set<int> kept;
  if (trial.has_scored_checkpoint()) kept.insert(trial.iteration());
  if (trial.newest_checkpoint() == 0) return kept;
  kept.insert(trial.newest_checkpoint());
  std::istringstream listed(setting(checkpoints_key(trial.id())));
  listed.imbue(std::locale::classic());
  // A restart has dropped the later ones.
  for (int iteration = 0; listed >> iteration && iteration < trial.newest_checkpoint();)
    kept.insert(iteration);
  return kept;
}

void Record::conclude(const proto::TrialRow& trial) {
  const auto state = static_cast<TrialState>(trial.state());
  database_.change(
      "UPDATE trials SET state = ?, iteration = ?, metrics = ?, attempts = ?, failures = ?, "
      "error = ?, has_scored_checkpoint = ?, cut_short = ? WHERE id = ?",
      state_name(state), trial.iteration(), exact_json(trial.metrics()), trial.attempts(),
      trial.failures(), as_utf8(trial.error()), trial.has_scored_checkpoint() ? 1 : 0,
      trial.cut_short() ? 1 : 0, trial.id());
  if (is_finished(state)) {
    database_.change("INSERT INTO ends (sequence, trial) VALUES (?, ?)", ++last_sequence_,
                     trial.id());
  }
}

void Record::set_synced(int trial_id) {
  database_.change("UPDATE trials SET synced = 1 WHERE id = ?", trial_id);
}

void Record::interrupt_trials() {
  database_.change("UPDATE trials SET state = 'pending' WHERE state = 'running'");
}

proto::TrialRow Record::trial(int id) {
  Database::Rows rows = database_.query(trials_from, id);
  if (rows.next() && rows.count(0) == id) return read_trial(rows);
  throw Error(ErrorCode::not_found, fmt::format("the record lacks trial {}.", id));
}

std::set<std::string> Record::scored_metric_names() {
  std::set<std::string> names;
  for (auto rows = database_.query("SELECT metrics FROM trials"); rows.next();) {
    for (const proto::Metric& metric : parse_metrics(rows.text(0))) names.insert(metric.name());
  }
  return names;
}

void Record::for_each_trial(const std::function<void(const proto::TrialRow&)>& take) {
  for (auto rows = database_.query(trials_from, 0); rows.next();) take(read_trial(rows));
}

void Record::for_each_iteration(int trial_id,
                                const std::function<void(const proto::Iteration&)>& take,
                                int stride) {
  auto rows = database_.query(
      "SELECT sequence, trial, iteration, metrics, seconds, timestamp FROM reports "
      "WHERE trial = ? AND iteration % ? = 0 ORDER BY iteration",
      trial_id, stride);
  while (rows.next()) take(read_iteration(rows));
}

std::optional<proto::Iteration> Record::iteration(int trial_id, int number) {
  auto rows = database_.query(
      "SELECT sequence, trial, iteration, metrics, seconds, timestamp FROM reports "
      "WHERE trial = ? AND iteration = ?",
      trial_id, number);
  return rows.next() ? std::optional(read_iteration(rows)) : std::nullopt;
}

std::optional<proto::Iteration> Record::last_iteration(int trial_id) {
  auto rows = database_.query(
      "SELECT sequence, trial, iteration, metrics, seconds, timestamp FROM reports "
      "WHERE trial = ? ORDER BY iteration DESC LIMIT 1",
      trial_id);
  return rows.next() ? std::optional(read_iteration(rows)) : std::nullopt;
}

proto::History Record::read_history(std::size_t max_bytes) {
  proto::History history;
  history.set_has_more(true);
  std::size_t bytes = 0;
  // In place of an iteration, an end has 0 and a start has -1.
  auto rows = database_.query(
      "SELECT sequence, trial, iteration, metrics, seconds, timestamp, 0 FROM reports "
      "WHERE sequence > ?1 "
      "UNION ALL SELECT sequence, trial, iteration, metrics, seconds, timestamp, 1 "
      "FROM dropped_reports WHERE sequence > ?1 "
      "UNION ALL SELECT sequence, trial, 0, 0, 0, 0, 0 FROM ends WHERE sequence > ?1 "
      "UNION ALL SELECT sequence, trial, -1, 0, 0, 0, 0 FROM starts WHERE sequence > ?1 "
      "ORDER BY sequence",
      sequence_read_);
  while (rows.next()) {
    sequence_read_ = rows.integer(0);
    proto::History::Event& event = *history.add_events();
    if (rows.count(2) < 0) {
      *event.mutable_trial() = trial(trials_read_++);
    } else if (rows.count(2) == 0) {
      event.set_ended(rows.count(1));
    } else {
      *(rows.count(6) != 0 ? event.mutable_dropped() : event.mutable_iteration()) =
          read_iteration(rows);
    }
    bytes += event.ByteSizeLong();
    if (bytes >= max_bytes) return history;
  }
  history.set_has_more(false);
  return history;
}

}  // namespace tuned::tune::detail
