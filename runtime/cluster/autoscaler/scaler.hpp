#pragma once

#include <filesystem>
#include <string>
#include <thread>

#include "net/link.hpp"

namespace tuned::cluster {

/// The autoscaler: carries out Scaling's orders for the head in this process, on its own thread.
/// The Slurm jobs outlive it, so that a head can restart.
class Scaler {
 public:
  struct Options {
    std::filesystem::path file;  ///< Read again when it changes. While empty, it has no pools.
    std::filesystem::path state;
    std::string head_id;
    net::Endpoint head;
    net::KeyPair admin_keys;
  };

  explicit Scaler(Options options);

 private:
  std::jthread thread_;
};

}  // namespace tuned::cluster
