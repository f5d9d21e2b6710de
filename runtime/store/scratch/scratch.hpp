#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <tuple>

#include "runtime/extension/scope_folder.hpp"
#include "runtime/proto/store.pb.h"
#include "runtime/store/disk_quota.hpp"
#include "runtime/store/intake.hpp"

namespace tuned::runtime::store {

/// The folders <user>/<scope> in which workers keep their files, and the files on their way there.
/// For any thread. Members throw Error.
class Scratch {
 public:
  using OnScopeUsed = std::function<void(const std::string& scope)>;

  /// Empties `root`. `on_scope_used` hears of each write once it has ended, since one that comes
  /// late brings back the folder of a scope that is gone.
  Scratch(std::filesystem::path root, std::stop_token stop, OnScopeUsed on_scope_used,
          DiskQuota& disk);

  std::filesystem::path make_folder(const std::string& user, const std::string& scope);
  /// Whichever user's it is. Never throws Error.
  void remove_scope(const std::string& scope);

  void list(const std::string& user, const proto::StorePath& place, proto::StoreAnswer& answer);
  [[nodiscard]] net::Fd open(const std::string& user, const proto::StorePath& place);
  /// Starts or resumes an upload, and ends any earlier upload of that file. Received bytes are kept
  /// for a resume until the file is complete or its path is removed.
  [[nodiscard]] std::unique_ptr<Intake> receive(const std::string& user,
                                                const proto::StoreUpload& upload);
  void add_folder(const std::string& user, const proto::StorePath& place);
  void remove(const std::string& user, const proto::StorePath& place);

 private:
  class Arrival;
  struct Draft;
  using DraftName = std::tuple<std::string, std::string, std::string>;  ///< Scope, user and path.

  [[nodiscard]] std::optional<ScopeFolder> find(const std::string& user,
                                                const std::string& scope) const;
  [[nodiscard]] ScopeFolder find_or_make(const std::string& user, const std::string& scope);
  void write_in(const std::string& user, const std::string& scope,
                const std::function<void(const ScopeFolder&)>& write);
  void note_folder(const std::string& user, const std::string& scope);
  void drop_drafts(const std::function<bool(const DraftName&)>& is_unwanted);

  std::filesystem::path root_;
  std::filesystem::path workshop_;
  std::stop_token stop_;
  OnScopeUsed on_scope_used_;
  DiskQuota& disk_;
  std::mutex mutex_;
  std::map<DraftName, std::shared_ptr<Draft>> drafts_;
  std::map<std::string, std::set<std::string>> users_;  ///< By scope: who has a folder for it.
};

}  // namespace tuned::runtime::store
