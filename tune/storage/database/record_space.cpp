// The part of Record that follows a change of the space.
#include "tune/storage/database/json.hpp"
#include "tune/storage/database/record.hpp"

namespace tuned::tune::detail {

void Record::set_space(const proto::Identity& identity) {
  mixed_params_.reset();
  database_.change("DELETE FROM space");
  for (const proto::Identity::Domain& domain : identity.space()) {
    database_.change("INSERT INTO space (name, domain) VALUES (?, ?)", domain.name(),
                     domain.definition());
    // Notes which trials have ended without it, so that its `earlier` can be corrected.
    database_.change(
        "INSERT OR REPLACE INTO experiment "
        "SELECT 'new:' || ?1, json_object('trials', (SELECT max(id) + 1 FROM trials), 'sequence', "
        "?2) "
        "WHERE EXISTS (SELECT 1 FROM trials) "
        "AND NOT EXISTS (SELECT 1 FROM trials, json_each(params) WHERE key = ?1)",
        domain.name(), last_sequence_);
  }
}

const std::set<std::string>& Record::mixed_params() {
  if (mixed_params_) return *mixed_params_;
  // Trials may lie outside the space. What is not finite is an object, with a text inside.
  auto names = database_.query(R"(
SELECT name FROM (
  SELECT key AS name, type FROM trials, json_each(params)
  UNION SELECT name, type FROM space, json_tree(json_remove(domain, '$.when'))
    WHERE atom IS NOT NULL)
GROUP BY name HAVING count(DISTINCT CASE type
  WHEN 'integer' THEN 'real' WHEN 'false' THEN 'true' WHEN 'object' THEN 'text' ELSE type
END) > 1)");
  std::set<std::string> mixed;
  while (names.next()) mixed.insert(names.text(0));
  return mixed_params_.emplace(std::move(mixed));
}

proto::PlacedTrials Record::placed_trials(const proto::Identity& wanted) {
  std::map<int, std::set<std::string>> filled_in;
  for (const proto::Identity::Domain& domain : wanted.space()) {
    auto ids = database_.query(
        "SELECT trial FROM experiment CROSS JOIN ends WHERE key = 'new:' || ? "
        "AND json_type(?, '$.earlier') IS NOT NULL "
        "AND trial < json_extract(value, '$.trials') AND sequence <= json_extract(value, "
        "'$.sequence')",
        domain.name(), domain.definition());
    while (ids.next()) filled_in[ids.count(0)].insert(domain.name());
  }
  proto::PlacedTrials all;
  for_each_trial([&](const proto::TrialRow& row) {
    proto::PlacedTrials::Trial& trial = *all.add_trials();
    trial.set_id(row.id());
    const std::set<std::string>& names = filled_in[row.id()];
    for (const proto::Param& param : row.params()) {
      if (!names.contains(param.name())) *trial.add_params() = param;
    }
  });
  return all;
}

// A trial outside the space has the complement of its revision. So no reader ranks it, and it finds
// its revision again when the space grows.
void Record::place(const proto::PlacedTrials& placed) {
  for (const proto::PlacedTrials::Trial& trial : placed.trials()) {
    database_.change(
        "UPDATE trials SET params = ?, revision = iif((revision < 0) = ?, revision, ~revision) "
        "WHERE id = ?",
        exact_json(trial.params()), trial.is_outside() ? 1 : 0, trial.id());
  }
}

std::vector<proto::TrialRow> Record::newest_outside(int most) {
  std::vector<proto::TrialRow> trials;
  auto ids =
      database_.query("SELECT id FROM trials WHERE revision < 0 ORDER BY id DESC LIMIT ?", most);
  while (ids.next()) trials.push_back(trial(ids.count(0)));
  return trials;
}

}  // namespace tuned::tune::detail
