#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "net/fd.hpp"

namespace tuned::tune::detail {

/// An experiment's folder, which no other run can claim while this object or its process lives.
class Claim {
 public:
  /// Makes the folder where it is missing; with an empty `name`, always. Throws where it cannot be
  /// written, is in use, or holds something other than an experiment.
  Claim(const std::filesystem::path& storage, const std::string& name);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  /// Whether a run on this machine has the folder. Unlike a try at the lock, it refuses no run.
  [[nodiscard]] static bool is_held(const std::filesystem::path& dir);

  /// Absolute.
  [[nodiscard]] const std::filesystem::path& dir() const { return dir_; }
  /// Removes the folder if this claim made it, and the empty ones above it that it made. One that
  /// it found empty loses the experiment's files.
  void discard();

 private:
  bool make(const std::filesystem::path& folder);
  void lock();
  void remove_parents() const;

  std::filesystem::path dir_;
  bool is_new_ = false;
  bool was_empty_ = false;
  std::vector<std::filesystem::path> made_;  ///< The outermost first.
  net::Fd lock_;
};

}  // namespace tuned::tune::detail
