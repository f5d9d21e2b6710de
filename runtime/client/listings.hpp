#pragma once

#include <tuned/cluster.hpp>
#include <vector>

#include "runtime/extension/context.hpp"

namespace tuned::runtime {

/// Whose things a listing shows. Only the admin sees more with `all_users`.
enum class Whose { own, all_users };

[[nodiscard]] std::vector<ActorInfo> list_actors(const detail::Context& context, Whose whose);
[[nodiscard]] std::vector<GroupInfo> list_groups(const detail::Context& context, Whose whose);

}  // namespace tuned::runtime
