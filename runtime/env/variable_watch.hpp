#pragma once

#include <string>
#include <tuned/env.hpp>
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

/// The process's environment variables as they are when this is made.
class SavedVariables {
 public:
  SavedVariables();

  /// Undoes every change since.
  void restore();

 private:
  Variables variables_;
  VariableWatch watch_;
};

}  // namespace tuned::runtime
