#pragma once

#include <functional>
#include <string>

#include "net/keys.hpp"

namespace tuned::runtime {

/// The head's only sources of randomness, so that a test or a simulation can seed them.
struct RandomSource {
  std::function<std::string()> id = net::random_id;
  std::function<net::KeyPair()> keys = net::KeyPair::generate;
};

}  // namespace tuned::runtime
