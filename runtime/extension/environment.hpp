// What a creator passes on of its environment.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <tuned/env.hpp>
#include <vector>

namespace tuned::runtime {

/// Sets the limit on Env::files.
inline constexpr const char* shipped_limit_variable = "TUNED_MAX_SHIPPED_GIB";
inline constexpr const char* gpu_variable = "CUDA_VISIBLE_DEVICES";

/// Whether a private cluster would have GPUs.
[[nodiscard]] bool host_offers_gpus();
/// Whether this value of gpu_variable shows any device.
[[nodiscard]] bool names_a_gpu(const std::string& value);

[[nodiscard]] Variables current_variables();

/// Nothing unless `value` is digits alone.
[[nodiscard]] std::optional<unsigned> parse_count(std::string_view value);

/// Whether `name` describes a host, a login or the runtime, and so is not inherited.
[[nodiscard]] bool is_host_variable(std::string_view name);

/// Whether a shell pattern matches `name`, and none that starts with `!` does. The order of the
/// patterns does not matter, and exclusions alone match nothing.
[[nodiscard]] bool matches(std::string_view name, const std::vector<std::string>& patterns);

/// Throws Error (invalid_argument) where a process could not hold `env`'s variables.
void check(const Env& env);

/// The variables of `now` that a new worker inherits. A worker passes its initial environment as
/// `at_start`, and the part that came from its creator as `given`, so that its node's variables are
/// not passed on. Outside a worker both are empty.
[[nodiscard]] Variables inheritable(const Variables& now, const Variables& at_start,
                                    const Variables& given,
                                    const std::vector<std::string>& patterns);

}  // namespace tuned::runtime
