#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "net/link.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// How far a durable actor has served each process that calls it. When the actor moves, callers
/// send the rest to its next incarnation. For the thread that has the worker's loop.
class CallerLog {
 public:
  struct Entry {
    void on_served(std::uint64_t call) { last_call = std::max(last_call, call); }

    std::uint64_t last_call = 0;
    std::weak_ptr<net::Link> link;
  };

  /// Keep the result while that link may have calls to serve.
  [[nodiscard]] std::shared_ptr<Entry> add(const std::string& process,
                                           const std::shared_ptr<net::Link>& link) {
    if (entries_.size() >= forget_at_) {
      const auto is_gone = [](const auto& entry) { return entry.second.use_count() == 1; };
      if (std::erase_if(entries_, is_gone) > 0) lists_all_ = false;
      forget_at_ = entries_.size() + max_former_callers;
    }
    std::shared_ptr<Entry>& entry = entries_[process];
    if (!entry) entry = std::make_shared<Entry>();
    entry->link = link;
    return entry;
  }

  /// Writes out the answers that wait in the links, which an exit would lose.
  void drain_links() const {
    constexpr std::chrono::seconds patience{1};
    for (const auto& [process, entry] : entries_) {
      if (const std::shared_ptr<net::Link> link = entry->link.lock()) link->drain(patience);
    }
  }

  [[nodiscard]] proto::Departure departure() const {
    proto::Departure departure;
    departure.set_lists_all(lists_all_);
    for (const auto& [process, entry] : entries_) {
      proto::Departure::Caller& caller = *departure.add_callers();
      caller.set_process(process);
      caller.set_last_call(entry->last_call);
    }
    return departure;
  }

 private:
  static constexpr std::size_t max_former_callers = 4096;

  std::map<std::string, std::shared_ptr<Entry>> entries_;
  std::size_t forget_at_ = max_former_callers;
  bool lists_all_ = true;
};

}  // namespace tuned::runtime
