#pragma once

namespace tuned::runtime {

/// Removes `name` in the open folder `parent`, with all that it holds, and says whether it is gone.
/// Safe for root in a tree that a worker is changing: it follows no link at `name` or below it,
/// enters nothing that is mounted inside, and no nesting is too deep. Needs the C library alone.
bool remove_tree(int parent, const char* name);

}  // namespace tuned::runtime
