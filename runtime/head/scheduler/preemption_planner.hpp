#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "runtime/head/state/arrangement.hpp"
#include "runtime/head/state/nodes.hpp"

namespace tuned::runtime {

/// Simulates what the nodes would have free if some grants were released.
class PreemptionPlanner {
 public:
  /// Grants that are released together, such as one trial's.
  using Lot = std::vector<GrantId>;

  /// As for arrange().
  struct Need {
    std::vector<BundleRequest> parts;
    Strategy strategy = Strategy::pack;
    std::vector<PoolId> held{};
  };

  PreemptionPlanner(const Ledger& ledger, const Nodes& nodes);

  void release(const Lot& lot) { release(lot, rooms_); }
  /// Picks the `lots` to release so that `need` fits, preferring early ones and none that is not
  /// needed, and books that room. Returns nothing, and changes nothing, if all are not enough.
  [[nodiscard]] std::optional<std::vector<std::size_t>> make_room(const Need& need,
                                                                  std::span<const Lot> lots);

 private:
  struct Room {
    Amounts amounts;
    Ledger::Devices devices;
  };
  using Rooms = std::map<PoolId, Room>;

  void release(const Lot& lot, Rooms& rooms) const;
  /// Arranges `need` with the `chosen` lots released. Returns what is left on the nodes it uses.
  [[nodiscard]] std::optional<Rooms> fit(Need need, std::span<const Lot> lots,
                                         std::span<const std::size_t> chosen) const;

  const Ledger& ledger_;
  Rooms rooms_;
};

}  // namespace tuned::runtime
