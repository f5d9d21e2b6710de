#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>
#include <tuned/error.hpp>
#include <vector>

#include "runtime/base/files/files.hpp"
#include "runtime/extension/file_transfer.hpp"

namespace tuned::tune::detail {

using runtime::NodeStore;

/// Whether a transfer may block, and how it is cancelled.
struct TransferOptions {
  bool may_wait = false;  ///< For a node, or for a file to be copied.
  std::stop_token stop{};
};

/// An experiment's scratch folder on one node. A `name` is relative to it; other paths are
/// storage's. Thread-safe.
class Scratch {
 public:
  using Progress = runtime::FileTransfer::Progress;
  using Take = runtime::FileTransfer::Take;
  enum class Arrival { whole, differs, missing };

  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  virtual ~Scratch() = default;

  /// Whether it is on storage's own file system. Otherwise members wait for the node.
  [[nodiscard]] virtual bool is_visible() const = 0;
  /// Whether the node is alive, and so worth waiting for. It may ask the head.
  [[nodiscard]] virtual bool is_alive() const { return true; }
  /// Whether the node has removed the folder that this object has open, as after it was cut off.
  [[nodiscard]] virtual bool is_stale() const { return false; }
  /// 0 where the file is missing.
  [[nodiscard]] virtual std::uint64_t size_of(const std::string& name,
                                              const std::stop_token& stop) = 0;
  /// As ScopeFolder::list().
  [[nodiscard]] virtual std::vector<runtime::ScratchEntry> list(const std::string& name,
                                                                bool with_links,
                                                                const std::stop_token& stop) = 0;
  /// Passes on what a growing file has gained, if it is there.
  virtual void follow(const std::string& name, Progress& progress, const Take& take,
                      const std::stop_token& stop) = 0;
  /// Passes on the rest of a file, and says whether all that was passed on is that file.
  virtual Arrival fetch_rest(const std::string& name, Progress& progress, const Take& take,
                             const std::stop_token& stop) = 0;
  /// The same for a whole file, into a new one.
  virtual Arrival fetch(const std::string& name, bool is_sparse, OutputFile& target,
                        const std::stop_token& stop) = 0;
  /// Copies the folder `source` to the node, with all that is in it.
  virtual void write_folder(const std::filesystem::path& source, const std::string& name,
                            const std::stop_token& stop) = 0;
  /// These two make the folders above `name`.
  virtual void write_file(const std::filesystem::path& source, const std::string& name,
                          const std::stop_token& stop) = 0;
  virtual void make_folder(const std::string& name, const std::stop_token& stop) = 0;
  virtual void remove(const std::string& name, const std::stop_token& stop) = 0;

  // These give false where the file has to be read instead.

  /// Renames a regular file of up to `max_bytes` to `target`.
  virtual bool move(const std::string& /*name*/, const std::filesystem::path& /*target*/,
                    std::uint64_t /*max_bytes*/) {
    return false;
  }
  /// Gives a regular file the new name `target` as well.
  virtual bool link(const std::string& /*name*/, const std::filesystem::path& /*target*/) {
    return false;
  }
  /// Renames an empty folder to `target`, where that is as good as making a new one.
  virtual bool move_empty_folder(const std::string& /*name*/,
                                 const std::filesystem::path& /*target*/) {
    return false;
  }
};

[[noreturn]] inline void refuse_changing(const std::string& name) {
  throw Error(ErrorCode::failed,
              name +
                  " does not match its hash, also after more tries. Something on the node may "
                  "still be writing to it.");
}

/// Null unless the folder is this user's, on this host, and on the file system of `storage`.
[[nodiscard]] std::shared_ptr<Scratch> visible_scratch(const NodeStore& store,
                                                       const std::filesystem::path& scope_folder,
                                                       const std::filesystem::path& storage);
[[nodiscard]] std::shared_ptr<Scratch> distant_scratch(NodeStore store, std::string scope);

}  // namespace tuned::tune::detail
