#include "runtime/client/private_cluster.hpp"

#include <cmath>
#include <cstdlib>
#include <sstream>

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

double declared_amount(const std::string& text, const char* refusal) {
  char* end = nullptr;
  const double amount = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !std::isfinite(amount) || amount < 0)
    throw Error(ErrorCode::invalid_argument, refusal);
  return amount;
}

/// Reads TUNED_CPUS and TUNED_RESOURCES, the equivalents of --cpus and --resource.
Resources declared_resources(const Hardware& hardware, Variables own) {
  Resources total{.cpus = hardware.cpus, .memory_bytes = hardware.memory_bytes};
  if (const std::string& cpus = own["TUNED_CPUS"]; !cpus.empty())
    total.cpus = declared_amount(cpus, "TUNED_CPUS must be a number.");
  std::istringstream items(own["TUNED_RESOURCES"]);
  for (std::string item; std::getline(items, item, ',');) {
    const std::size_t sign = item.rfind('=');
    total.custom[item.substr(0, sign)] =
        declared_amount(sign == std::string::npos ? "" : item.substr(sign + 1),
                        "TUNED_RESOURCES must be a list such as disks=2,licences=4.");
  }
  return total;
}

NodeOptions this_machine(const net::Endpoint& head, const net::KeyPair& keys) {
  const Hardware hardware = detect_hardware();
  const Variables own = current_variables();
  NodeOptions options{.head = head,
                      .keys = keys,
                      .total = to_amounts(declared_resources(hardware, own), 0),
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
