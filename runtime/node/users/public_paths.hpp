// Rules that let a program with the node owner's Unix id reach only what any user of the host can.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/process/confine/path_rule.hpp"

namespace tuned::runtime {

/// Walks the host's folders and reads their modes. The kernel still checks those for the owner, so
/// all that matters is where the owner may do more than anyone.
///
/// A rule for a folder holds for all that is put there later. So where the owner can write, each
/// file gets a rule of its own, and what is made later is out of reach. For one thread at a time.
class PublicPaths {
 public:
  /// All paths are real ones.
  struct Options {
    std::set<std::string> hidden{};    ///< Whatever their modes say.
    std::set<std::string> personal{};  ///< Folders that are never given whole, such as the home.
    std::set<std::string> sought{};    ///< Visited at any depth, with their parents.
    std::set<std::string> skipped{};   ///< They get their rules elsewhere.
    /// Of the entries that are looked at. Each tree beside the sought paths has its own bound.
    std::size_t max_entries_of_a_tree = 500'000;
  };

  struct Scan {
    std::vector<PathRule> rules;         ///< The upper ones first.
    std::vector<PathRule> listed;        ///< For what lies under each Right::read_listed.
    std::vector<std::string> too_large;  ///< Folders that are closed for their size.
  };

  /// A tree that is too large, or in which the owner can write nowhere. It is not walked again for
  /// a while.
  struct KnownTree {
    std::int64_t changed_ns = 0;
    bool is_too_large = false;
    std::chrono::steady_clock::time_point until;
  };

  explicit PublicPaths(Options options) : options_(std::move(options)) {}

  [[nodiscard]] Scan survey(const std::filesystem::path& root = "/");

 private:
  Options options_;
  std::map<std::string, KnownTree> known_;
};

/// The sockets of the services that look up names and take logs, as real paths. Any other service
/// might take a confined program for the owner.
[[nodiscard]] std::set<std::string> harmless_sockets();

}  // namespace tuned::runtime
