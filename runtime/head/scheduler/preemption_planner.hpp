#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "runtime/head/state/arrangement.hpp"
#include "runtime/head/state/nodes.hpp"

namespace tuned::runtime {

/// What the nodes will have free, once some grants have been given up.
class PreemptionPlanner {
 public:
  /// Grants that go together.
  using Lot = std::vector<GrantId>;

  /// As for arrange().
  struct Need {
    std::vector<BundleRequest> parts;
    Strategy strategy = Strategy::pack;
    std::vector<PoolId> held{};
  };

  PreemptionPlanner(const Ledger& ledger, const Nodes& nodes);

  void release(const Lot& lot);
  /// Which of `lots` to release so that `need` fits: early ones, and none that it can do without.
  /// It then has that room. Nothing, and no change, where all of them are not enough.
  [[nodiscard]] std::optional<std::vector<std::size_t>> make_room(const Need& need,
                                                                  std::span<const Lot> lots);

 private:
  struct Room {
    Amounts amounts;
    Ledger::Devices devices;
  };
  using Rooms = std::map<PoolId, Room>;

  void release(const Lot& lot, Rooms& rooms) const;
  /// Gives the nodes that it has taken room on, with what is left there.
  [[nodiscard]] std::optional<Rooms> fit(Need need, std::span<const Lot> lots,
                                         std::span<const std::size_t> chosen) const;

  const Ledger& ledger_;
  Rooms rooms_;
};

}  // namespace tuned::runtime
