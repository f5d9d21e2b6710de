#include "tests/system/hosts/chaos_plan.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <sstream>
#include <stdexcept>

namespace tuned::testing::chaos {
namespace {

struct Row {
  Kind kind;
  std::string_view name;
  int weight;  ///< Those that take long are rarer.
};

constexpr std::array table{
    Row{Kind::kill_worker, "kill_worker", 5},     Row{Kind::kill_node, "kill_node", 4},
    Row{Kind::kill_head, "kill_head", 3},         Row{Kind::kill_program, "kill_program", 3},
    Row{Kind::drain_node, "drain_node", 2},       Row{Kind::cut_node, "cut_node", 3},
    Row{Kind::cut_node_long, "cut_node_long", 1}, Row{Kind::cut_head, "cut_head", 2},
    Row{Kind::cut_program, "cut_program", 2}};

std::vector<Row> rows_named(const std::string& names) {
  if (names.empty()) return {table.begin(), table.end()};
  std::vector<Row> rows;
  std::istringstream list(names);
  for (std::string name; std::getline(list, name, ',');) {
    const auto* const row = std::ranges::find(table, name, &Row::name);
    if (row == table.end()) throw std::invalid_argument("no fault is named " + name);
    rows.push_back(*row);
  }
  return rows;
}

}  // namespace

std::string_view name_of(Kind kind) { return std::ranges::find(table, kind, &Row::kind)->name; }

std::vector<Fault> plan(std::uint32_t seed, std::size_t count, const std::string& only) {
  std::mt19937 random(seed);
  std::vector<Kind> kinds;
  std::vector<Kind> lots;
  for (const Row& row : rows_named(only)) {
    kinds.push_back(row.kind);
    lots.insert(lots.end(), static_cast<std::size_t>(row.weight), row.kind);
  }
  while (kinds.size() < count) kinds.push_back(lots[random() % lots.size()]);
  std::ranges::shuffle(kinds, random);
  std::vector<Fault> faults(count);
  for (std::size_t i = 0; i < count; ++i) {
    faults[i] = {.kind = kinds[i],
                 .choice = random(),
                 .delay = std::chrono::milliseconds(random() % 60),
                 .length = std::chrono::milliseconds(100 + random() % 1100)};
  }
  return faults;
}

std::string count_by_kind(const std::vector<Fault>& faults) {
  std::string text;
  for (const Row& row : table) {
    if (!text.empty()) text += ", ";
    text.append(std::to_string(std::ranges::count(faults, row.kind, &Fault::kind)));
    text.append(" ").append(row.name);
  }
  return text;
}

}  // namespace tuned::testing::chaos
