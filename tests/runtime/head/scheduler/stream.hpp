#pragma once

#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "tests/runtime/head/simulation.hpp"

namespace tuned::runtime {

inline Simulation::Ask one(Work work, Amounts amounts) {
  return {.work = work, .bundles = {std::move(amounts)}};
}

/// An endless supply of alike work. As an experiment does, it asks for the next when the last has
/// been placed.
class Stream {
 public:
  Stream(Simulation& simulation, Simulation::Owner owner, Simulation::Ask ask = {})
      : simulation_(simulation), owner_(std::move(owner)), ask_(std::move(ask)) {
    refill();
  }

  void refill() {
    while (waiting_.empty() || simulation_[waiting_].is_placed) {
      if (!waiting_.empty()) running_.push_back(waiting_);
      waiting_ = simulation_.ask(owner_, ask_);
      ++asked_;
    }
  }
  void end(const std::string& id) {
    std::erase(running_, id);
    simulation_.end(id);
  }
  void end_oldest() {
    end(std::string(running_.at(0)));
    refill();
  }

  [[nodiscard]] const Simulation::Owner& owner() const { return owner_; }
  [[nodiscard]] const std::deque<std::string>& running() const { return running_; }
  [[nodiscard]] const std::string& waiting() const { return waiting_; }
  [[nodiscard]] int started() const { return asked_ - 1; }
  [[nodiscard]] std::ptrdiff_t recalled() const {
    return std::ranges::count_if(running_,
                                 [this](const auto& id) { return simulation_[id].is_recalled; });
  }

 private:
  Simulation& simulation_;
  Simulation::Owner owner_;
  Simulation::Ask ask_;
  std::deque<std::string> running_;
  std::string waiting_;
  int asked_ = 0;
};

/// Lets one length of a trial pass: all that run now end, one after another.
inline void pass_lengths(int lengths, const std::vector<Stream*>& streams) {
  for (int length = 0; length < lengths; ++length) {
    std::map<std::string, Stream*> running;
    for (Stream* stream : streams) {
      stream->refill();
      for (const std::string& id : stream->running()) running[id] = stream;
    }
    for (const auto& [id, owner] : running) {
      owner->end(id);
      for (Stream* stream : streams) stream->refill();
    }
  }
}

}  // namespace tuned::runtime
