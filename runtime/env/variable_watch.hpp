#pragma once

#include <string>
#include <vector>

namespace tuned::runtime {

/// Tells within some tens of nanoseconds whether the process's environment variables have changed.
class VariableWatch {
 public:
  VariableWatch() { reset(); }

  /// Since the last reset().
  [[nodiscard]] bool has_changed() const;
  void reset();

 private:
  /// Entries that are adjacent in memory, as all of a process's initial ones are.
  struct Block {
    const char* start = nullptr;
    std::string bytes;
  };

  std::vector<char*> entries_;
  std::vector<Block> blocks_;  ///< A program may write into what getenv() gave it, as by strtok().
};

}  // namespace tuned::runtime
