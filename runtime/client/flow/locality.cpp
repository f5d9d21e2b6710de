#include "runtime/client/flow/locality.hpp"

#include <algorithm>

namespace tuned::runtime {
namespace {

// A task waits for its node about as long as its inputs would take to leave it.
constexpr std::chrono::milliseconds shortest_patience{50};
constexpr std::chrono::milliseconds longest_patience{1000};
constexpr std::uint64_t bytes_sent_per_ms = 200'000;
constexpr std::size_t max_known_copies = 4096;

}  // namespace

std::unique_ptr<Preference> Locality::preference_for(std::shared_ptr<const detail::Inputs> inputs,
                                                     Preference::Clock::time_point now) {
  if (!inputs || inputs->objects.empty()) return nullptr;
  auto preference = std::make_unique<Preference>();
  for (const detail::Inputs::Object& candidate : inputs->objects) {
    std::uint64_t bytes = 0;
    for (const detail::Inputs::Object& object : inputs->objects) {
      if (object.store == candidate.store) bytes += object.bytes;
    }
    if (bytes <= preference->bytes) continue;
    preference->store = candidate.store;
    preference->bytes = bytes;
  }
  const std::chrono::milliseconds transfer(preference->bytes / bytes_sent_per_ms);
  preference->due = now + std::min(shortest_patience + transfer, longest_patience);
  preference->inputs = std::move(inputs);
  return preference;
}

bool Locality::is_near(const Preference* preference, const std::string& store) const {
  if (preference == nullptr) return true;
  std::uint64_t bytes = 0;
  for (const detail::Inputs::Object& object : preference->inputs->objects) {
    const auto copies = copies_.find(object.id);
    if (object.store == store || (copies != copies_.end() && copies->second.contains(store))) {
      bytes += object.bytes;
    }
  }
  return bytes >= preference->bytes;
}

void Locality::on_sent(const Preference& preference, const std::string& store) {
  if (copies_.size() >= max_known_copies) copies_.clear();
  for (const detail::Inputs::Object& object : preference.inputs->objects) {
    if (object.store != store) copies_[object.id].insert(store);
  }
}

}  // namespace tuned::runtime
