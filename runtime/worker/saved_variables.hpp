#pragma once

#include <string>
#include <tuned/env.hpp>
#include <vector>

namespace tuned::runtime {

/// The process's environment variables as they are when this is made.
class SavedVariables {
 public:
  SavedVariables();

  /// Undoes every change since. Where there is none, it takes some tens of nanoseconds.
  void restore();

 private:
  /// Entries that lie one after another in memory, as all do that a process starts with.
  struct Block {
    const char* start = nullptr;
    std::string bytes;
  };

  void watch();
  [[nodiscard]] bool has_changed() const;

  Variables variables_;
  std::vector<char*> entries_;
  std::vector<Block> blocks_;  ///< A program may write into what getenv() gave it, as by strtok().
};

}  // namespace tuned::runtime
