#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "net/link.hpp"
#include "runtime/client/objects/backup_file.hpp"

namespace tuned::runtime {

/// A program's backups of the objects that it has put on the head's node, to restore them after the
/// head restarts. They are in one unlinked file under TMPDIR. For any thread.
class ObjectCopies {
 public:
  /// One object's bytes. Its room in the file is freed with it.
  class Copy {
   public:
    explicit Copy(ObjectCopies& owner) : file_(owner.file_) {}
    Copy(const Copy&) = delete;
    Copy& operator=(const Copy&) = delete;
    ~Copy() { discard(); }

    void write(std::string_view bytes);
    /// False where there was no room for it.
    [[nodiscard]] bool finish();
    /// Throws Error.
    void read(const std::function<void(std::string_view)>& take) const;

   private:
    void store(std::string_view bytes);
    void discard();

    std::shared_ptr<BackupFile> file_;
    std::string buffer_;
    std::vector<std::pair<std::uint64_t, std::uint64_t>> extents_;  ///< Offsets and sizes.
    bool has_failed_ = false;
  };

  struct Entry {
    std::string scope;
    net::Endpoint store;  ///< Where the object is now.
    std::shared_ptr<const Copy> copy;
  };

  explicit ObjectCopies(BackupFile::Later later)
      : file_(std::make_shared<BackupFile>(std::move(later))) {}
  ObjectCopies(const ObjectCopies&) = delete;
  ObjectCopies& operator=(const ObjectCopies&) = delete;
  ~ObjectCopies() { file_->stop_reusing(); }

  void add(const std::string& id, Entry entry);
  [[nodiscard]] std::optional<Entry> find(const std::string& id);
  void on_moved(const std::string& id, const net::Endpoint& store);
  /// Drops the copy, if there is one, and returns the store that has the object.
  std::optional<net::Endpoint> drop(const std::string& id);
  void drop_scope(const std::string& scope);

 private:
  std::shared_ptr<BackupFile> file_;
  std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace tuned::runtime
