#include "net/polling.hpp"

#include <algorithm>
#include <utility>

namespace tuned::net {
namespace {

constexpr std::size_t max_resumed = 8;
/// With more sources, polling each costs more than their wake-ups.
constexpr std::size_t max_sources = 64;

}  // namespace

void Polling::add(std::shared_ptr<Polled> source) {
  if (std::exchange(source->is_polled_, true)) return;
  source->request_wake_up(false);
  sources_.push_back(std::move(source));
}

bool Polling::has_input() const {
  return std::ranges::any_of(sources_, [](const auto& source) { return source->has_input(); });
}

bool Polling::take_input() {
  bool had_any = false;
  // By index, since a handler may add a source.
  for (std::size_t next = 0; next < sources_.size();) {
    Polled& source = *sources_[next++];
    if (!source.has_input()) continue;
    had_any = true;
    source.take_input();
  }
  if (sources_.size() > max_sources) rest();
  return had_any;
}

void Polling::rest() {
  if (sources_.empty()) return;
  rested_.clear();
  std::erase_if(sources_, [this](const std::shared_ptr<Polled>& source) {
    source->request_wake_up(true);
    if (source->has_input()) return false;
    source->is_polled_ = false;
    if (rested_.size() < max_resumed) rested_.push_back(source);
    return true;
  });
}

void Polling::resume() {
  for (const std::weak_ptr<Polled>& rested : rested_) {
    if (std::shared_ptr<Polled> source = rested.lock()) add(std::move(source));
  }
  rested_.clear();
}

}  // namespace tuned::net
