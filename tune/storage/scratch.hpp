#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/store/store_client.hpp"

namespace tuned::tune::detail {

/// An experiment's folder on one node. A `name` is relative to it; other paths are storage's.
class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  virtual ~Scratch() = default;

  /// Folders and regular files, parents first; nothing where `name` is missing. It makes them
  /// readable, and leaves out those that it cannot, and folders whose every entry is left out.
  [[nodiscard]] virtual std::vector<runtime::ScratchEntry> list(const std::string& name) = 0;
  /// Passes on the file from `offset`. False where it is missing.
  virtual bool read(const std::filesystem::path& name, std::uint64_t offset,
                    const std::function<void(std::string_view)>& take) = 0;
  /// Renames a regular file to `target`. False where it has to be read instead.
  virtual bool move(const std::filesystem::path& name, const std::filesystem::path& target) = 0;
  /// Renames a folder with nothing at all in it to `target`, where that is as good as a new one.
  virtual bool move_empty_folder(const std::string& name, const std::filesystem::path& target) = 0;
  /// Copies a folder there, with all that is in it.
  virtual void write_folder(const std::filesystem::path& source, const std::string& name) = 0;
  virtual void remove(const std::string& name) = 0;
};

/// Uses the file system where the folder is on the one that holds `storage`, and otherwise `store`.
[[nodiscard]] std::shared_ptr<Scratch> reach_scratch(std::shared_ptr<runtime::StoreClient> store,
                                                     const std::string& scope,
                                                     const std::filesystem::path& scope_folder,
                                                     const std::filesystem::path& storage);

}  // namespace tuned::tune::detail
