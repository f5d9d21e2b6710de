#include "tune/cli/offered_gpus.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/extension/environment.hpp"

namespace tuned::cli {
namespace {

bool has_gpus(const std::optional<Cluster>& cluster) {
  if (!cluster) return runtime::host_offers_gpus();
  return std::ranges::any_of(cluster->nodes(),
                             [](const NodeInfo& node) { return node.total.gpus > 0; });
}

}  // namespace

std::vector<std::string> check_offered_gpus(const config::Search& search,
                                            const std::optional<Cluster>& cluster) {
  const Variables& vars = search.options.env.vars;
  const auto chosen = vars.find(runtime::gpu_variable);
  const bool is_chosen = chosen != vars.end();
  const bool names_none = is_chosen && !runtime::names_a_gpu(chosen->second);
  if ((is_chosen ? names_none : search.settles_gpus) || !has_gpus(cluster)) return {};
  if (is_chosen) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("env: the value of {0} would be dropped, since a trial sees only the "
                            "GPUs that it asks for. Write `resources: {{gpus: 1}}` in its place. "
                            "To keep the search to some devices, write: {0}=0,1 tuned run ...",
                            runtime::gpu_variable));
  }
  return {
      "there are GPUs, but the trials ask for none and will see none. Add `resources: {gpus: 1}`, "
      "or `gpus: 0` to end this note."};
}

}  // namespace tuned::cli
