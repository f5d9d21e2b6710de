#include "runtime/store/files/eviction_order.hpp"

namespace tuned::runtime::store {

EvictionOrder::Entries::iterator EvictionOrder::open(const std::string& name) {
  const auto [entry, is_new] = entries_.try_emplace(name);
  if (is_new) entry->second.edition = ++last_edition_;
  unpinned_.erase({entry->second.used, name});
  return entry;
}

void EvictionOrder::close(Entries::iterator entry) {
  if (entry->second.pins > 0) return;
  if (entry->second.parts.empty()) {
    entries_.erase(entry);
  } else {
    unpinned_.emplace(entry->second.used, entry->first);
  }
}

void EvictionOrder::set_parts(Entry& entry, std::vector<Part> parts) {
  for (const Part& part : entry.parts) {
    if (--links_.at(part) > 0) continue;
    links_.erase(part);
    bytes_ -= part.second;
  }
  entry.parts = std::move(parts);
  for (const Part& part : entry.parts) {
    if (++links_[part] == 1) bytes_ += part.second;
  }
}

void EvictionOrder::on_stored(const std::string& name, std::vector<Part> parts, Time used) {
  const auto entry = open(name);
  set_parts(entry->second, std::move(parts));
  entry->second.used = used;
  close(entry);
}

void EvictionOrder::on_removed(const std::string& prefix) {
  auto next = entries_.lower_bound(prefix);
  while (next != entries_.end() && next->first.starts_with(prefix)) {
    on_stored(std::string((next++)->first), {}, {});
  }
}

void EvictionOrder::pin(const std::string& scope, const std::string& name) {
  if (pins_[scope].insert(name).second) ++open(name)->second.pins;
}

std::vector<std::string> EvictionOrder::release(const std::string& scope, Time now) {
  std::vector<std::string> stored;
  const auto pinned = pins_.extract(scope);
  if (!pinned) return stored;
  for (const std::string& name : pinned.mapped()) {
    const auto entry = open(name);
    --entry->second.pins;
    entry->second.used = now;
    if (!entry->second.parts.empty()) stored.push_back(name);
    close(entry);
  }
  return stored;
}

bool EvictionOrder::has_pinned(const std::string& scope, const std::string& name) const {
  const auto pinned = pins_.find(scope);
  return pinned != pins_.end() && pinned->second.contains(name);
}

std::uint64_t EvictionOrder::edition(const std::string& name) const {
  const auto entry = entries_.find(name);
  return entry == entries_.end() ? 0 : entry->second.edition;
}

std::optional<std::string> EvictionOrder::take_next() {
  if (bytes_ <= limit_bytes_ || unpinned_.empty()) return std::nullopt;
  std::string name = unpinned_.begin()->second;
  on_stored(name, {}, {});
  return name;
}

std::vector<std::string> EvictionOrder::unpinned() const {
  std::vector<std::string> names;
  names.reserve(unpinned_.size());
  for (const auto& [used, name] : unpinned_) names.push_back(name);
  return names;
}

bool EvictionOrder::take(const std::string& name) {
  const auto entry = entries_.find(name);
  if (entry == entries_.end() || entry->second.pins > 0) return false;
  on_stored(name, {}, {});
  return true;
}

}  // namespace tuned::runtime::store
