// Which GPUs a node offers.
#pragma once

#include <optional>
#include <string>
#include <tuned/env.hpp>
#include <vector>

namespace tuned::runtime {

struct NodeOptions;

/// A device as NVML lists it.
struct Gpu {
  std::string uuid;  ///< Empty where this process cannot use it.
  bool is_partitioned = false;
  std::vector<std::string> partitions;  ///< The UUIDs of its MIG devices.
};

struct GpuChoice {
  std::vector<std::string> devices;  ///< As CUDA_VISIBLE_DEVICES names them.
  std::string warning;               ///< Why there are fewer than someone asked for.
};

/// Those of `found` that CUDA would show a process with `visible` as its CUDA_VISIBLE_DEVICES.
[[nodiscard]] GpuChoice choose_found(const std::vector<Gpu>& found,
                                     const std::optional<std::string>& visible);
/// The first `count` devices of `visible`, or else of the host, without checking that they exist.
[[nodiscard]] GpuChoice choose_declared(unsigned count, const std::optional<std::string>& visible);

/// Gives `node` the `declared` number of GPUs, or else those that NVML finds, within the
/// CUDA_VISIBLE_DEVICES that it declares or else has among its `own` variables.
void offer_gpus(NodeOptions& node, std::optional<unsigned> declared, const Variables& own);

}  // namespace tuned::runtime
