#include "tests/system/simulation/world.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "tests/system/simulation/node.hpp"

namespace tuned::simulation {

using runtime::Head;

Process::~Process() { hang_up(); }

void Process::on_round() {
  if (world_.one_in(2)) work();
  if (has_ended_ || (cut_rounds_ > 0 && cut_rounds_-- > 0)) return;
  if (!wire_) {
    if (world_.one_in(3)) wire_ = world_.dial(identity_);
    if (wire_) on_dialled();
    return;
  }
  for (int burst = world_.below(5); burst > 0; --burst) world_.deliver(*wire_);
  for (int burst = world_.below(5); burst > 0 && wire_ && !has_ended_; --burst) {
    if (!wire_->down.empty()) {
      proto::FromHead message = std::move(wire_->down.front());
      wire_->down.pop_front();
      on_message(message);
    } else if (wire_->is_down_closed) {
      wire_.reset();
      on_closed();
    }
  }
}

void Process::cut(int rounds) {
  was_long_cut_ = was_long_cut_ || cut_rounds_ + rounds > rounds_a_second / 2;
  cut_rounds_ += rounds;
}

void Process::reset() {
  if (!wire_) return;
  wire_->up.resize(world_.index(wire_->up.size() + 1));
  wire_->down.resize(world_.index(wire_->down.size() + 1));
  wire_->is_down_closed = wire_->is_up_closed = true;
  world_.abandon(wire_);
}

void Process::send(proto::ToHead message) {
  if (wire_ && !wire_->is_up_closed) wire_->up.push_back(std::move(message));
}

void Process::hang_up() {
  if (!wire_) return;
  wire_->is_down_closed = wire_->is_up_closed = true;
  world_.abandon(std::exchange(wire_, {}));
}

std::string World::new_id() {
  const std::uint64_t first = number();
  return fmt::format("{:016x}{:016x}", first, number());
}

void World::start_head() {
  const auto keys = [this] { return net::KeyPair{new_id(), new_id()}; };
  Head& head = head_.emplace(Head::Settings{.keeps_journal = true,
                                            .node_timeout_s = node_timeout_s,
                                            .preempt_after_s = 1,
                                            .random = {[this] { return new_id(); }, keys}});
  last_link_ = 0;  // As in a new process.
  std::vector<std::string> entries;
  for (const auto& [key, body] : journal_) entries.push_back(body.value());
  carry_out(head.on_start(entries));
  check_journal();
}

void World::kill_head(bool loses_power) {
  check_journal();
  head_.reset();
  groups_.clear();
  group_actions_.clear();
  abandoned_.clear();
  for (const auto& [id, wire] : std::exchange(wires_, {})) {
    wire->up.clear();
    wire->down.resize(index(wire->down.size() + 1));
    wire->is_down_closed = wire->is_up_closed = true;
    wire->id = {};
  }
  for (int lost = loses_power ? below(static_cast<int>(undo_.size()) + 1) : 0; lost > 0; --lost) {
    has_lost_power_ = may_lose_work_ = true;
    save(runtime::EntryChanges(undo_.back()));
    undo_.resize(undo_.size() - 2);
  }
  undo_.clear();
}

void World::save(const runtime::EntryChanges& changes) {
  runtime::EntryChanges& undo = undo_.emplace_back();
  for (const auto& [key, body] : changes) {
    const auto old = journal_.extract(key);
    undo[key] = old ? std::move(old.mapped()) : std::nullopt;
    if (body) journal_[key] = body;
  }
}

void World::check_journal() {
  if (!head_) return;
  const runtime::EntryChanges state = head_->whole_state();
  const auto [own, theirs] = std::ranges::mismatch(journal_, state);
  if (own == journal_.end() && theirs == state.end()) return;
  const runtime::EntryKey& key = own != journal_.end() ? own->first : theirs->first;
  require(false, "the journal holds the head's state",
          fmt::format("kind {}, id {}", static_cast<int>(key.first), key.second));
}

void World::carry_out(Head::Actions actions) {
  for (runtime::HeadAction& action : actions) {
    if (const auto* changes = std::get_if<runtime::Save>(&action)) {
      for (const auto& [key, body] : changes->changes) {
        require(!body || body->find("secret") == std::string::npos,
                "only detached actors' variables are in the journal");
      }
      save(changes->changes);
    } else if (auto* send = std::get_if<runtime::Send>(&action)) {
      const auto wire = wires_.find(send->peer);
      if (wire == wires_.end() || wire->second->is_down_closed) continue;
      wire->second->down.push_back(std::move(send->message));
    } else if (const auto* disconnect = std::get_if<runtime::Disconnect>(&action)) {
      const auto wire = wires_.find(disconnect->peer);
      if (wire == wires_.end()) continue;
      wire->second->is_down_closed = wire->second->is_up_closed = true;
      abandon(wire->second);
    } else if (const auto* tell = std::get_if<runtime::TellGroup>(&action)) {
      for (runtime::GroupLife::Action& step : groups_[tell->group].on_event(tell->event)) {
        group_actions_.emplace_back(tell->group, std::move(step));
      }
    } else if (const auto* users = std::get_if<runtime::SaveUsers>(&action)) {
      undo_.clear();
      carry_out(head_->on_users_saved(users->version, {}));
    }
  }
}

std::shared_ptr<Wire> World::dial(const runtime::Identity& identity) {
  if (!head_) return nullptr;
  const PeerId id{++last_link_};
  head_->on_peer(id, identity);
  return wires_[id] = std::make_shared<Wire>(Wire{.id = id});
}

void World::deliver(Wire& wire) {
  if (!wires_.contains(wire.id)) return;
  if (!wire.up.empty()) {
    proto::ToHead message = std::move(wire.up.front());
    wire.up.pop_front();
    trace_ = trace_ * 1'000'003 + static_cast<std::uint64_t>(message.kind_case()) +
             static_cast<std::uint64_t>(wire.id) * 100;
    carry_out(head_->on_message(wire.id, std::move(message)));
  } else if (wire.is_up_closed) {
    const PeerId id = std::exchange(wire.id, {});
    const auto alive = wires_.extract(id);
    carry_out(head_->on_peer_lost(id));
  }
}

void World::abandon(std::shared_ptr<Wire> wire) { abandoned_.push_back(std::move(wire)); }

proto::Reply World::ask(const std::string& user, proto::ToHead message) {
  const std::shared_ptr<Wire> wire = dial({.user = user});
  message.set_request(1);
  wire->up.push_back(std::move(message));
  wire->is_up_closed = true;
  deliver(*wire);
  require(!wire->down.empty(), "every request is answered");
  deliver(*wire);
  return wire->down.front().reply();
}

void World::on_round() {
  for (; !group_actions_.empty() && !one_in(4); group_actions_.pop_front()) {
    const auto [group, action] = group_actions_.front();
    carry_out(head_->on_group_action(group, action));
  }
  for (const std::shared_ptr<Wire>& wire : std::vector(abandoned_)) {
    if (one_in(3)) deliver(*wire);
  }
  std::erase_if(abandoned_, [](const auto& wire) { return wire->id == PeerId{}; });
}

void World::on_second() {
  if (!head_) return;
  undo_.clear();
  carry_out(head_->on_second());
  if (++seconds_ % 5 == 0) carry_out(head_->on_tick());
  check_journal();
}

Worker* World::worker(const std::string& id) {
  const auto found = workers_.find(id);
  return found == workers_.end() ? nullptr : &found->second;
}

Node* World::any_node() {
  if (nodes_.empty()) return nullptr;
  Node* node = std::next(nodes_.begin(), below(static_cast<int>(nodes_.size())))->second;
  return node->has_joined() ? node : nullptr;
}

void World::on_dropped(const std::string& object) {
  count("an object is dropped");
  require(objects_.at(object).expired() || may_lose_objects_ || has_lost_power_,
          "no object is freed while it is held", object);
}

bool World::has_unheld_objects(const std::string& scope) const {
  for (const auto& [life, node] : nodes_) {
    for (const auto& [id, owner] : node->objects()) {
      if (owner == scope && objects_.at(id).expired()) return true;
    }
  }
  return false;
}

void World::occupy(Worker& worker, const runtime::Amounts& amounts) {
  // A head that has lost power knows nothing of what it granted in its last second.
  if (has_lost_power_) return;
  require(!worker.uses, "a worker serves one at a time");
  worker.uses = amounts;
  runtime::Amounts used;
  std::set<std::uint32_t> gpus;
  for (const auto& [id, other] : workers_) {
    if (other.node != worker.node || !other.uses) continue;
    used += *other.uses;
    for (const std::uint32_t gpu : other.order.gpus()) {
      require(gpus.insert(gpu).second, "no node grants more than it has", "A GPU is shared.");
    }
  }
  require(runtime::could_hold(capacities_.at(worker.node), used),
          "no node grants more than it has");
}

}  // namespace tuned::simulation
