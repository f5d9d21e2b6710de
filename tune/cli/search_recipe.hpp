#pragma once

#include <tuned/tune/detail/recipe.hpp>

#include "tune/config/search_file.hpp"

namespace tuned::cli {

/// The search's command as a trainable, with all by which a later run can tell a change.
[[nodiscard]] tune::detail::Recipe recipe_of(const config::Search& search);

}  // namespace tuned::cli
