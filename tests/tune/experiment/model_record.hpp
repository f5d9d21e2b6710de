#pragma once

#include <vector>

#include "tune/proto/convert.hpp"
#include "tune/proto/words.hpp"

namespace tuned::tune::detail {

/// What storage would have.
struct ModelRecord {
  std::vector<proto::TrialRow> trials;
  std::vector<proto::History::Event> events;

  proto::TrialRow& row_of(int id) { return trials.at(static_cast<std::size_t>(id)); }

  void store(const proto::Entry& entry) {
    if (entry.has_create() || entry.has_clone()) {
      *events.emplace_back().mutable_trial() =
          trials.emplace_back(entry.has_clone() ? entry.clone().trial() : entry.create());
    }
    if (entry.clone().has_iteration())
      *events.emplace_back().mutable_iteration() = entry.clone().iteration();
    if (entry.has_iteration()) *events.emplace_back().mutable_iteration() = entry.iteration();
    if (entry.has_start()) {
      row_of(entry.start().trial()).set_state(static_cast<int>(TrialState::pending));
      for (proto::History::Event& event : events) {
        const proto::Iteration row = event.iteration();
        if (row.trial() == entry.start().trial() && row.number() > entry.start().iteration()) {
          *event.mutable_dropped() = row;
        }
      }
    }
    if (entry.secure().has_checkpoint()) {
      row_of(entry.secure().trial()).set_newest_checkpoint(entry.secure().iteration());
    }
    if (!entry.has_conclude()) return;
    proto::TrialRow& row = row_of(entry.conclude().trial().id());
    const int newest = row.newest_checkpoint();
    row = entry.conclude().trial();
    row.set_newest_checkpoint(newest);
    if (is_finished(static_cast<TrialState>(row.state())))
      events.emplace_back().set_ended(row.id());
  }

  [[nodiscard]] proto::History history() {
    proto::History all;
    for (proto::History::Event event : events) {
      if (event.has_trial()) *event.mutable_trial() = row_of(event.trial().id());
      *all.add_events() = event;
    }
    return all;
  }
};

}  // namespace tuned::tune::detail
