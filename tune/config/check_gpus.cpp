#include <fmt/core.h>
#include <re2/re2.h>

#include "runtime/extension/environment.hpp"
#include "tune/config/search_file.hpp"

namespace tuned::config {
namespace {

/// Not where a script only passes on what it has been given, by `$`.
bool chooses_devices(const std::string& word) {
  static const RE2 assignment(
      fmt::format(R"((?:^|[^\w]){}=["']?(?:[^$"']|$))", runtime::gpu_variable), RE2::Latin1);
  return RE2::PartialMatch(word, assignment);
}

}  // namespace

void check_gpus(const Field& root, Search& search) {
  const bool chooses = std::ranges::any_of(search.spec.words, chooses_devices);
  const std::optional<Field> resources = root.find("resources");
  search.settles_gpus = chooses || (resources && resources->find("gpus"));
  const bool in_env = search.options.env.vars.contains(runtime::gpu_variable);
  if (search.options.resources.gpus == 0 || (!chooses && !in_env)) return;
  root.find(chooses ? "command" : "env")
      ->fail(fmt::format(
          "this sets {0}, but with `gpus` each trial gets its own devices there. Remove it. To "
          "keep the search to some devices, write: {0}=0,1 tuned run ...",
          runtime::gpu_variable));
}

}  // namespace tuned::config
