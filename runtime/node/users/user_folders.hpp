#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/node/host/state_folder.hpp"
#include "runtime/node/users/user_ids.hpp"
#include "runtime/process/launcher/spawner.hpp"

namespace tuned::runtime {

/// The host's /tmp, /var/tmp and /dev/shm, as distinct real paths.
[[nodiscard]] std::vector<std::filesystem::path> temporary_folders();

/// Each user's folders on a node: code/USER, scopes/USER and user-homes/USER. The node owns them,
/// and of the other ids only the user's may enter, so no worker can replace what they hold
/// directly. For any thread.
class UserFolders {
 public:
  /// Without `ids`, all workers are the node's Unix user. `cluster` is the head's public key.
  UserFolders(StateFolder state, std::optional<UserIds> ids, std::string cluster)
      : state_(std::move(state)), ids_(std::move(ids)), cluster_(std::move(cluster)) {}

  /// Makes the user's folders once, and returns their account: none if they keep the node's id.
  /// Throws Error.
  std::optional<Account> open(const std::string& user, std::uint32_t number);
  /// Makes the user's folders private to the node, as the admin's always stay. open() undoes that.
  /// Throws Error.
  void close(const std::string& user, std::uint32_t number) const;
  /// All but the admin who have anything here, from earlier runs too.
  [[nodiscard]] std::set<std::string> present() const;
  /// The id that `user`'s workers have had, where that is one of this node's.
  [[nodiscard]] std::optional<uid_t> id_of(const std::string& user) const;
  /// Removes the user's folders, and what `id` owns in the host's temporary folders. May take long.
  void remove(const std::string& user, std::optional<uid_t> id);

  [[nodiscard]] std::filesystem::path code(const std::string& user) const;
  [[nodiscard]] std::filesystem::path home(const std::string& user) const;
  [[nodiscard]] std::filesystem::path temporary(const std::string& user) const;
  /// Points the variables that describe the node's login at `user`'s own name and folders.
  void adapt(Variables& node, const std::string& user) const;

 private:
  [[nodiscard]] Account open_for(const std::string& user, uid_t id) const;
  void claim_home(const std::string& user) const;

  StateFolder state_;
  std::optional<UserIds> ids_;
  std::string cluster_;
  std::mutex mutex_;
  std::map<std::string, Account> accounts_;
};

}  // namespace tuned::runtime
