// Which faults the chaos test causes, and when.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tuned::testing::chaos {

enum class Kind {
  kill_worker,
  kill_node,
  kill_head,
  kill_program,
  drain_node,
  cut_node,
  cut_node_long,  ///< Until the head has given it up.
  cut_head,
  cut_program,
};

[[nodiscard]] std::string_view name_of(Kind kind);

struct Fault {
  Kind kind{};
  std::size_t choice = 0;              ///< Picks the victim among those that there are.
  std::chrono::milliseconds delay{};   ///< After the search has shown that it goes on.
  std::chrono::milliseconds length{};  ///< Of a short cut, or of a killed head's absence.
};

/// Each kind once, as far as `count` allows, and the rest at random, all shuffled. `only` lists
/// kinds' names with commas between them, or is empty for all. Throws where it has another name.
[[nodiscard]] std::vector<Fault> plan(std::uint32_t seed, std::size_t count,
                                      const std::string& only);

/// Such as "3 kill_worker, 1 cut_head".
[[nodiscard]] std::string count_by_kind(const std::vector<Fault>& faults);

}  // namespace tuned::testing::chaos
