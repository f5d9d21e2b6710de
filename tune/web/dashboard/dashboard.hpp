#pragma once

#include "runtime/cli/commands.hpp"

namespace tuned::cli {

/// Runs `tuned dashboard`. Gives the exit status, or throws Error.
int serve_dashboard(const ListFlags& flags, int port);

}  // namespace tuned::cli
