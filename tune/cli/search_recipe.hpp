#pragma once

#include <tuned/tune/detail/recipe.hpp>

#include "tune/config/search_file.hpp"

namespace tuned::cli {

/// The search's command as a trainable, with what a later run needs to detect a change.
[[nodiscard]] tune::detail::Recipe recipe_of(const config::Search& search);

}  // namespace tuned::cli
