// The files of Env::files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <tuned/error.hpp>
#include <utility>
#include <vector>

#include "runtime/base/files/seal.hpp"

namespace tuned::proto {
class Launch;
}

namespace tuned::runtime {

class StoreClient;

struct ShippedFile {
  std::filesystem::path source;
  std::filesystem::path name;  ///< In a worker's working directory.
  std::uint64_t size = 0;
  bool executable = false;
  std::string version;      ///< Changes when the file does.
  bool may_vanish = false;  ///< The user did not name it, so it may be missing.
  bool is_empty_folder = false;
};

/// The files are larger together than the limit allows.
class TooMuchToShip : public Error {
 public:
  explicit TooMuchToShip(const std::string& details)
      : Error(ErrorCode::limit_exceeded, "Env::files: this program would ship " + details),
        details_(details) {}

  /// The size, the limit and the largest files, as they follow the words "would ship".
  [[nodiscard]] const char* details() const { return details_.what(); }

 private:
  std::runtime_error details_;  ///< Not a string, whose copy could throw.
};

/// Files or folders: where each is, and its path in a worker's working directory.
using NamedPaths = std::vector<std::pair<std::filesystem::path, std::filesystem::path>>;

/// The name under which a worker finds the file or folder `path`: its last part.
[[nodiscard]] std::filesystem::path shipped_name(const std::filesystem::path& path);

/// Beside a worker's copies of Env::files lie the same files as they were shipped. These are the
/// node's cached files under another name, and must only be read. Missing where there are no files.
[[nodiscard]] inline std::filesystem::path originals_of(std::filesystem::path files_folder) {
  return files_folder += ".originals";
}

/// Lists every regular file and empty folder at or below `found` and `named`; the later of two with
/// one name wins. Throws if a path in `named` is missing, or if all that this process has listed
/// exceeds the size limit. Other files may have vanished.
[[nodiscard]] std::vector<ShippedFile> list_shipped_files(const NamedPaths& found,
                                                          const NamedPaths& named);

/// Hashes `files`, sends those that `store` lacks, and adds them to `launch`. The store keeps them
/// until `scope` ends. One that is being written is sent as it was at one moment.
void ship(const std::vector<ShippedFile>& files, StoreClient& store, const std::string& scope,
          proto::Launch& launch);

}  // namespace tuned::runtime
