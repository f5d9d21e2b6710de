#include "runtime/head/state/nodes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/code/platform.hpp"
#include "runtime/proto/convert.hpp"

#include "runtime/base/text.hpp"
#include "runtime/head/state/look_up.hpp"

namespace tuned::runtime {
namespace {

std::string describe(const proto::Placement& placement) {
  std::string text = placement.node().empty() ? "" : fmt::format(" is \"{}\"", placement.node());
  for (const proto::Variable& label : placement.labels()) {
    text += fmt::format("{} has the label {}={}", text.empty() ? "" : " and", label.name(),
                        label.value());
  }
  return text.empty() ? " has joined" : text;
}

bool is_asked_for(const proto::Placement& placement, const NodeRecord& record) {
  const std::string& wanted = placement.node();
  if (!wanted.empty() && wanted != record.id && wanted != record.name && wanted != record.address) {
    return false;
  }
  return record.alive && !record.is_away && !record.is_draining &&
         std::ranges::all_of(placement.labels(), [&record](const auto& label) {
           const auto own = record.labels.find(label.name());
           return own != record.labels.end() && own->second == label.value();
         });
}

bool serves(const proto::Placement& placement, const NodeRecord& record) {
  return !placement.needs_confinement() || record.admin_only.empty();
}

bool suits(const proto::Placement& placement, const NodeRecord& record) {
  return is_asked_for(placement, record) && serves(placement, record) &&
         can_run(record.platform, placement.needs());
}

void list_variables(const NodeRecord& node, const proto::ListNodes& question, std::string_view user,
                    proto::NodeRow& row) {
  const Variables& declared = node.environment.declared;
  Variables asked = question.declared() ? declared : Variables();
  for (const std::string& name : question.variables()) {
    const std::string* own = look_up(node.environment.own, name);
    if (own == nullptr) own = look_up(node.withheld, name);
    if (declared.contains(name)) {
      asked[name] = declared.at(name);
    } else if (own != nullptr && (user == admin_name || is_public_variable(name))) {
      asked[name] = *own;
    } else if (own != nullptr) {
      row.add_undeclared(name);
    }
  }
  *row.mutable_variables() = to_proto(asked);
}

}  // namespace

NodeEnvironment NodeRecord::environment_of(std::string_view user) const {
  if (user == admin_name) return environment;
  return {environment.name, public_variables(environment.own), environment.declared};
}

std::string list_names(const std::vector<std::string>& names) {
  constexpr std::size_t most = 4;
  const std::size_t shown = names.size() <= most ? names.size() : most - 1;
  std::string text;
  for (std::size_t i = 0; i < shown; ++i) {
    if (i > 0) text += i + 1 == names.size() ? " and " : ", ";
    text += names[i];
  }
  return shown == names.size() ? text : fmt::format("{} and {} more", text, names.size() - shown);
}

bool could_hold(const Amounts& total, const Amounts& amounts) {
  return !is_short(total, amounts, amounts);
}

NodeRecord& Nodes::join(std::string id, PeerId peer, const proto::Join& join) {
  constexpr std::int64_t max_gpus_of_a_node = 1024 * Amounts::one;
  const Amounts total = from_proto(join.total());
  if (!is_valid(total) || total.gpus > max_gpus_of_a_node) {
    throw Error(ErrorCode::invalid_argument, "the node's resources are out of range.");
  }
  std::string name = join.name();
  const auto holds_name = [&](PoolId pool) { return at(pool).alive && at(pool).name == name; };
  for (int number = 2; std::ranges::any_of(called(name), holds_name); ++number) {
    if (!join.name_is_default()) {
      throw Error(
          ErrorCode::already_exists,
          fmt::format("a node named \"{}\" has joined already. Give another --name.", name));
    }
    name = fmt::format("{}-{}", join.name(), number);
  }
  for (const PoolId pool : std::set(called(name))) {
    const NodeRecord& lost = at(pool);
    if (lost.name != name) continue;
    outbox_.touch(Entry::node, lost.id);
    for (const std::string& word : {lost.id, lost.name, lost.address, lost.identity}) {
      by_word_[word].erase(pool);
      if (by_word_[word].empty()) by_word_.erase(word);
    }
    nodes_.erase(pool);
  }
  return add(std::move(id), name, peer, join);
}

NodeRecord& Nodes::add(std::string id, const std::string& name, PeerId peer,
                       const proto::Join& join) {
  const Amounts total = from_proto(join.total());
  outbox_.touch(Entry::node, id);

  const PoolId pool = ledger_.add_node(total);
  total_ += total;
  for (const std::string& word : {id, name, join.address(), join.identity()}) {
    if (!word.empty()) by_word_[word].insert(pool);
  }
  return nodes_[pool] = {.id = std::move(id),
                         .name = name,
                         .address = join.address(),
                         .peer = peer,
                         .pool = pool,
                         .identity = join.identity(),
                         .total = total,
                         .labels = from_proto(join.labels()),
                         .environment = {.name = name,
                                         .own = from_proto(join.variables()),
                                         .declared = from_proto(join.declared())},
                         .store = join.store(),
                         .platform = join.platform(),
                         .withheld = from_proto(join.withheld()),
                         .admin_only = join.admin_only()};
}

const NodeRecord& Nodes::recover(const proto::SavedNode& saved, PeerId peer) {
  NodeRecord& node = add(saved.id(), saved.join().name(), peer, saved.join());
  node.is_away = node.is_from_journal = true;
  if (!saved.alive()) {
    lose(node.pool);
    ledger_.remove_node(node.pool);
  }
  return node;
}

void Nodes::on_back(PoolId node, const proto::Join& join) {
  NodeRecord& record = nodes_.at(node);
  record.is_away = record.is_from_journal = false;
  record.environment.own = from_proto(join.variables());
  record.environment.declared = from_proto(join.declared());
  record.withheld = from_proto(join.withheld());
}

const NodeRecord* Nodes::replaced_by(const proto::Join& join) const {
  std::set<PoolId> likely = called(join.identity());
  likely.merge(std::set(called(join.name())));
  const auto node = std::ranges::find_if(likely, [&](PoolId pool) {
    const NodeRecord& old = at(pool);
    const bool has_name = old.name == join.name();
    // A state folder may have been copied to another host.
    const bool is_same = !old.identity.empty() && old.identity == join.identity() &&
                         (join.name_is_default() ? old.address == join.address() : has_name);
    return old.alive && (is_same || (old.is_away && has_name && !join.name_is_default()));
  });
  return node == likely.end() ? nullptr : &at(*node);
}

const NodeRecord* Nodes::find(const std::string& id) const {
  for (const PoolId pool : called(id)) {
    if (at(pool).id == id) return &at(pool);
  }
  return nullptr;
}

const std::set<PoolId>& Nodes::called(const std::string& word) const {
  static const std::set<PoolId> none;
  const auto found = by_word_.find(word);
  return found == by_word_.end() ? none : found->second;
}

const NodeRecord* Nodes::home() const {
  const NodeRecord* first = nullptr;
  for (const auto& [pool, node] : nodes_) {
    if (node.alive && node.is_home) return &node;
    if (node.alive && first == nullptr) first = &node;
  }
  return first;
}

bool Nodes::is_recovering() const {
  return std::ranges::any_of(nodes_,
                             [](const auto& entry) { return entry.second.is_from_journal; });
}

void Nodes::lose(PoolId node) {
  outbox_.touch(Entry::node, nodes_.at(node).id);
  nodes_.at(node).is_away = nodes_.at(node).is_from_journal = false;
  nodes_.at(node).alive = false;
  total_ -= nodes_.at(node).total;
}

bool Nodes::allows(const proto::Placement& placement, PoolId node) const {
  const NodeRecord& record = nodes_.at(node);
  return record.fault.empty() && std::ranges::count(placement.avoided(), record.name) == 0 &&
         suits(placement, record);
}

bool Nodes::allows_in_bundle(const proto::Placement& placement, PoolId node) const {
  return suits(placement, nodes_.at(node));
}

std::string Nodes::describe_unfit(const proto::Placement& placement) const {
  std::map<std::string, std::vector<std::string>> by_fault;
  for (const auto& [pool, record] : nodes_) {
    if (!is_asked_for(placement, record)) continue;
    if (!serves(placement, record)) {
      by_fault[record.admin_only].push_back(record.name);
    } else if (!can_run(record.platform, placement.needs())) {
      by_fault[describe_mismatch(record.platform, placement.needs())].push_back(record.name);
    } else if (!record.fault.empty()) {
      by_fault[record.fault].push_back(record.name);
    }
  }
  std::string text;
  for (const auto& [fault, names] : by_fault) {
    text +=
        fmt::format("{}{} cannot run it ({})", text.empty() ? "" : "; ", list_names(names), fault);
  }
  return text;
}

template <class Visit>
void Nodes::visit_allowed(const proto::Placement& placement, const Visit& visit) const {
  const auto goes_on = [&](PoolId pool) { return !allows(placement, pool) || visit(at(pool)); };
  if (placement.node().empty()) {
    std::ignore =
        std::ranges::all_of(nodes_, [&](const auto& node) { return goes_on(node.first); });
  } else {
    std::ignore = std::ranges::all_of(called(placement.node()), goes_on);
  }
}

std::vector<PoolId> Nodes::allowed_by(const proto::Placement& placement, std::size_t most) const {
  std::vector<PoolId> allowed;
  visit_allowed(placement, [&](const NodeRecord& node) {
    allowed.push_back(node.pool);
    return allowed.size() < most;
  });
  return allowed;
}

std::optional<std::string> Nodes::why_never(const Amounts& amounts,
                                            const proto::Placement& placement) const {
  const NodeRecord* largest = nullptr;
  const auto size = [&amounts](const NodeRecord& node) {
    return std::tuple(amounts.gpus > 0 ? node.total.gpus : 0, node.total.cpus,
                      node.total.memory_bytes);
  };
  bool fits = false;
  visit_allowed(placement, [&](const NodeRecord& node) {
    if (largest == nullptr || size(node) > size(*largest)) largest = &node;
    fits = could_hold(node.total, amounts);
    return !fits;
  });
  if (fits) return std::nullopt;
  std::string unfit = describe_unfit(placement);
  if (largest == nullptr) {
    return unfit.empty() ? fmt::format("no live node{}", describe(placement)) : unfit;
  }
  return fmt::format("it asks for {}, and the largest node that it may use, {}, has {}{}{}",
                     describe(amounts, amounts), largest->name, describe(largest->total, amounts),
                     unfit.empty() ? "" : "; ", unfit);
}

bool Nodes::is_lost(const proto::Placement& placement) const {
  const std::string& wanted = placement.node();
  return is_id(wanted) && std::ranges::none_of(called(wanted), [&](PoolId pool) {
           return at(pool).alive && (at(pool).id == wanted || at(pool).name == wanted);
         });
}

void Nodes::list(const proto::ListNodes& question, std::string_view user,
                 proto::Reply& reply) const {
  for (const auto& [pool, record] : nodes_) {
    proto::NodeRow& row = *reply.add_nodes();
    row.set_id(record.id);
    row.set_name(record.name);
    row.set_address(record.address);
    row.set_alive(record.alive);
    row.set_is_draining(record.alive && record.is_draining);
    if (record.alive) row.set_fault(record.is_away ? "the head has no link to it" : record.fault);
    *row.mutable_total() = to_proto(record.total);
    if (record.alive) *row.mutable_available() = to_proto(ledger_.available(pool));
    *row.mutable_labels() = to_proto(record.labels);
    *row.mutable_store() = record.store;
    row.set_admin_only(record.admin_only);
    list_variables(record, question, user, row);
    auto& rows = *reply.mutable_nodes();
    if (record.is_home)
      std::rotate(rows.pointer_begin(), rows.pointer_end() - 1, rows.pointer_end());
  }
}

}  // namespace tuned::runtime
