#pragma once

#include <cstdint>

#include "tests/system/simulation/world.hpp"

namespace tuned::simulation {

/// Runs the cluster, the work and the faults that `seed` stands for, and gives World::trace().
/// Throws where a promise is broken.
std::uint64_t run_story(std::uint64_t seed, Tally& tally);

}  // namespace tuned::simulation
