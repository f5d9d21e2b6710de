#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/extension/session_host.hpp"
#include "tune/storage/files/outputs.hpp"

namespace tuned::tune::detail {

/// A worker's own copies of the shipped files, in its nest. They are real files, since programs
/// resolve links and then write beside their targets. Only those that a trial has changed or
/// removed are copied again for the next. Members throw NodeFault where the node has lost one.
class ShippedCopies {
 public:
  explicit ShippedCopies(const runtime::SessionHost& host);

  [[nodiscard]] bool empty() const { return is_empty_; }
  [[nodiscard]] bool contains(const std::string& name) const;
  /// The file as it was shipped.
  [[nodiscard]] std::filesystem::path original(const std::filesystem::path& name) const;

  /// Makes the copies that are missing from the working directory. Gives all as Baseline::given.
  [[nodiscard]] std::map<std::string, Stamp> restore(const std::filesystem::path& nest) const;
  /// Looks for a copy that is gone together with its original, which is not the trial's doing.
  /// `entries` is a listing of the nest.
  void check(const std::vector<runtime::ScratchEntry>& entries, const Baseline& baseline) const;
  /// Checks for a change to a large file that the node's workers share. Any trial may have made it,
  /// so this throws NodeFault, and the experiment's later workers on this node make copies.
  void check_shared() const;
  /// Empties `top`, a folder in the nest, except for the unchanged copies of shipped files. Returns
  /// an entry that another user keeps unreadable, or nothing.
  [[nodiscard]] std::filesystem::path remove_the_rest(const std::filesystem::path& nest,
                                                      const std::filesystem::path& top,
                                                      const Baseline& baseline) const;

 private:
  void remove_the_rest(const std::filesystem::path& nest, const std::string& prefix,
                       const Baseline& baseline, std::filesystem::path& unreadable) const;

  std::filesystem::path originals_;
  std::filesystem::path no_sharing_mark_;
  bool is_empty_ = true;
  // By their paths in the nest.
  std::set<std::string> names_;
  std::set<std::string> folders_;
  std::map<std::string, std::uint64_t> large_sizes_;
};

/// The first file or folder at or below `path` that another user owns and keeps unreadable, if any.
[[nodiscard]] std::filesystem::path unreadable_in(const std::filesystem::path& path);

}  // namespace tuned::tune::detail
