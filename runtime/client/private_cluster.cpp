#include "runtime/client/private_cluster.hpp"

#include "runtime/env/worker_environment.hpp"
#include "runtime/extension/environment.hpp"
#include "runtime/node/host/gpus.hpp"
#include "runtime/node/host/hardware.hpp"

namespace tuned::runtime {
namespace {

/// Reads TUNED_GPUS, a private cluster's equivalent of --gpus.
std::optional<unsigned> declared_gpus(const Variables& own) {
  const auto setting = own.find("TUNED_GPUS");
  if (setting == own.end() || setting->second.empty()) return std::nullopt;
  const std::optional<unsigned> count = parse_count(setting->second);
  if (!count) throw Error(ErrorCode::invalid_argument, "TUNED_GPUS must be a whole number.");
  return count;
}

NodeOptions this_machine(const net::Endpoint& head, const net::KeyPair& keys) {
  const Hardware hardware = detect_hardware();
  const Variables own = current_variables();
  NodeOptions options{
      .head = head,
      .keys = keys,
      .total = to_amounts({.cpus = hardware.cpus, .memory_bytes = hardware.memory_bytes}, 0),
      .labels = hardware.labels,
      .environment = visible_variables(host_variables(own), default_hidden())};
  options.is_heads = true;
  offer_gpus(options, declared_gpus(own), own);
  return options;
}

}  // namespace

bool host_offers_gpus() {
  Variables own = current_variables();
  NodeOptions node;
  offer_gpus(node, parse_count(own["TUNED_GPUS"]), own);
  return node.total.gpus > 0;
}

bool names_a_gpu(const std::string& value) { return !choose_declared(1, value).devices.empty(); }

PrivateCluster::PrivateCluster()
    : head_({.keys = net::KeyPair::generate(),
             .admin_ticket = admin_keys_.public_key,
             .node_ticket = node_keys_.public_key}),
      node_(this_machine(head_.endpoint(), node_keys_)) {}

}  // namespace tuned::runtime
