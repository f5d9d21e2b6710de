#include "runtime/store/scratch/scratch.hpp"

#include <fcntl.h>

#include <atomic>
#include <cerrno>
#include <exception>
#include <tuned/error.hpp>

#include "runtime/base/descriptors.hpp"
#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/base/files/tree.hpp"
#include "runtime/store/names.hpp"

namespace tuned::runtime::store {
namespace {

// Before the umask.
constexpr mode_t open_mode = S_IRWXU | S_IRWXG | S_IRWXO;
constexpr mode_t plain_mode = open_mode & ~mode_t{S_IXUSR | S_IXGRP | S_IXOTH};

}  // namespace

/// A file that is written out of sight, so that it appears whole.
struct Scratch::Draft {
  Draft(const std::filesystem::path& folder, bool executable, DiskQuota::Room first_room)
      : descriptor(take_descriptors(first_room.user, 1, DescriptorUse::link)),
        room(std::move(first_room)),
        file(folder, executable ? open_mode : plain_mode) {}

  std::atomic<int> turn = 0;  ///< Of the one Arrival that may write.
  std::mutex mutex;           // Guards the rest.
  Charge descriptor;
  DiskQuota::Room room;
  TemporaryFile file;
  Hasher hasher;
  std::uint64_t size = 0;
};

/// One link's upload into a Draft. After a resume, late chunks from the cut link are refused.
class Scratch::Arrival final : public Intake {
 public:
  Arrival(Scratch& scratch, DraftName name, std::shared_ptr<Draft> draft)
      : scratch_(scratch),
        name_(std::move(name)),
        draft_(std::move(draft)),
        turn_(++draft_->turn) {}

  std::uint64_t held_bytes() override {
    const auto lock = take_turn();
    return draft_->size;
  }

  void write(std::string_view bytes) override {
    const auto lock = take_turn();
    try {
      write_sparse(draft_->file.fd(), bytes, [this](auto data) { append(data); });
    } catch (const Error&) {
      end_draft();
      throw;
    }
    draft_->hasher.add(bytes);
    draft_->size += bytes.size();
  }

  void check(const std::string& hash) override {
    const auto lock = take_turn();
    if (draft_->hasher.so_far() == hash) return;
    end_draft();
    throw Error(ErrorCode::failed, std::get<2>(name_) + " does not match its hash");
  }

  void finish() override {
    const auto lock = take_turn();
    end_draft();
    const auto& [scope, user, path] = name_;
    scratch_.write_in(user, scope, [this, &path = path](const ScopeFolder& folder) {
      const ScopeFolder::Spot spot = folder.make_way(path, scratch_.workshop_);
      folder.hand_over(draft_->file.fd());
      draft_->file.move_to(spot.folder, spot.name);
    });
    scratch_.disk_.keep(std::move(draft_->room));
  }

  void take_whole(net::Fd source) override {
    try {
      const auto lock = take_turn();
      TemporaryFile& file = draft_->file;
      if (is_sparse(status_of(source.get()))) {
        copy_sparse(source.get(), file.fd(), [&](std::string_view data) {
          throw_if_stopped(scratch_.stop_, node_is_stopping);
          append(data);
        });
      } else {
        scratch_.disk_.extend(draft_->room, size_of(source.get()));
        file.copy(source.get(), scratch_.stop_);
      }
    } catch (const Error&) {
      end_draft();
      throw;
    }
    finish();
  }

 private:
  [[nodiscard]] std::unique_lock<std::mutex> take_turn() const {
    std::unique_lock lock(draft_->mutex);
    if (draft_->turn == turn_) return lock;
    throw Error(ErrorCode::unavailable, "the upload of " + std::get<2>(name_) + " was ended");
  }

  void append(std::string_view data) {
    scratch_.disk_.extend(draft_->room, data.size());
    draft_->file.write(data);
  }

  void end_draft() {
    const std::lock_guard lock(scratch_.mutex_);
    ++draft_->turn;
    const auto found = scratch_.drafts_.find(name_);
    if (found != scratch_.drafts_.end() && found->second == draft_) scratch_.drafts_.erase(found);
  }

  Scratch& scratch_;
  DraftName name_;
  std::shared_ptr<Draft> draft_;
  int turn_;
};

Scratch::Scratch(std::filesystem::path root, std::stop_token stop, OnScopeUsed on_scope_used,
                 DiskQuota& disk)
    : root_(std::move(root)),
      workshop_(root_ / ".incoming"),
      stop_(std::move(stop)),
      on_scope_used_(std::move(on_scope_used)),
      disk_(disk) {
  make_private_folder(root_);
  const net::Fd folder = open_to_read(root_);
  // What a worker left behind must not keep a node from starting.
  for (const std::string& name : names_in(folder.get())) {
    remove_tree(folder.get(), name.c_str());
  }
}

std::filesystem::path Scratch::make_folder(const std::string& user, const std::string& scope) {
  check_name(user, "user");
  check_name(scope, "scope");
  std::filesystem::path folder = root_ / user / scope;
  make_private_folder(folder);
  note_folder(user, scope);
  return folder;
}

void Scratch::note_folder(const std::string& user, const std::string& scope) {
  const std::lock_guard lock(mutex_);
  users_[scope].insert(user);
}

void Scratch::remove_scope(const std::string& scope) {
  if (!is_name(scope)) return;
  drop_drafts([&](const DraftName& name) { return std::get<0>(name) == scope; });
  std::unique_lock lock(mutex_);
  const auto users = users_.extract(scope);
  lock.unlock();
  if (!users) return;
  try {
    const net::Fd root = open_to_read(root_);
    for (const std::string& user : users.mapped()) {
      if (!is_name(user)) continue;
      const net::Fd folder = enter(root.get(), user);
      if (folder) remove_tree(folder.get(), scope.c_str());
    }
  } catch (const Error&) {
    return;  // The rest goes when the node next starts.
  }
}

void Scratch::list(const std::string& user, const proto::StorePath& place,
                   proto::StoreAnswer& answer) {
  std::ignore = steps_of(place.path());
  const std::optional<ScopeFolder> folder = find(user, place.scope());
  if (!folder) return;
  for (const ScratchEntry& found : folder->list(place.path(), place.with_links())) {
    proto::StoreEntry& entry = *answer.add_entries();
    entry.set_path(found.path.native());
    entry.set_is_folder(found.is_folder);
    entry.set_executable(found.executable);
    entry.set_size(found.size);
    entry.set_is_sparse(found.is_sparse);
    entry.set_inode(found.inode);
    entry.set_mode(found.mode);
    entry.set_written_ns(found.written_ns);
    entry.set_link(found.link.native());
  }
}

net::Fd Scratch::open(const std::string& user, const proto::StorePath& place) {
  std::ignore = steps_of(place.path());
  if (const std::optional<ScopeFolder> folder = find(user, place.scope())) {
    if (net::Fd file = folder->open(place.path())) return file;
  }
  throw Error(ErrorCode::not_found, "there is no file " + place.path() + " on the node");
}

std::unique_ptr<Intake> Scratch::receive(const std::string& user,
                                         const proto::StoreUpload& upload) {
  const proto::StorePath& place = upload.item().scratch();
  check_name(user, "user");
  check_name(place.scope(), "scope");
  if (steps_of(place.path()).empty()) {
    throw Error(ErrorCode::invalid_argument, "a file needs a name inside its scope's folder");
  }
  auto draft = std::make_shared<Draft>(workshop_, upload.executable(), disk_.take(user, 0));
  DraftName name{place.scope(), user, place.path()};
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Draft>& kept = drafts_[name];
  if (!kept || !upload.resumes() || upload.by_fd()) kept.swap(draft);
  if (draft) ++draft->turn;
  return std::make_unique<Arrival>(*this, std::move(name), kept);
}

void Scratch::add_folder(const std::string& user, const proto::StorePath& place) {
  check_name(user, "user");
  DiskQuota::Room room = disk_.take(user, 0);
  write_in(user, place.scope(),
           [&](const ScopeFolder& folder) { folder.make_folder(place.path(), workshop_); });
  disk_.keep(std::move(room));
}

void Scratch::remove(const std::string& user, const proto::StorePath& place) {
  const bool is_all = steps_of(place.path()).empty();
  drop_drafts([&](const DraftName& name) {
    const auto& [scope, owner, path] = name;
    return scope == place.scope() && owner == user &&
           (is_all || (path + '/').starts_with(place.path() + '/'));
  });
  const std::optional<ScopeFolder> folder = find(user, place.scope());
  if (!folder) return;
  if (!is_all) return folder->remove(place.path());
  for (const std::string& name : names_in(folder->find("").folder)) folder->remove(name);
}

std::optional<ScopeFolder> Scratch::find(const std::string& user, const std::string& scope) const {
  check_name(user, "user");
  check_name(scope, "scope");
  const net::Fd above = enter(AT_FDCWD, root_ / user);
  net::Fd folder = above ? enter(above.get(), scope) : net::Fd();
  if (!folder) return std::nullopt;
  return ScopeFolder(std::move(folder));
}

ScopeFolder Scratch::find_or_make(const std::string& user, const std::string& scope) {
  std::optional<ScopeFolder> folder = find(user, scope);
  if (!folder) {
    const std::filesystem::path made = make_folder(user, scope);
    // A node that keeps users apart lets each into their folder by the group of their own id.
    struct stat above {};
    if (geteuid() == 0 && stat(made.parent_path().c_str(), &above) == 0 &&
        (above.st_mode & S_IXGRP) != 0 && lchown(made.c_str(), above.st_gid, above.st_gid) != 0) {
      fail(errno, "cannot give a folder to its user");
    }
    folder = find(user, scope);
  }
  if (!folder) fail(ENOTDIR, "cannot write in the folder of scope " + scope);
  return std::move(*folder);
}

void Scratch::write_in(const std::string& user, const std::string& scope,
                       const std::function<void(const ScopeFolder&)>& write) {
  check_name(scope, "scope");
  std::exception_ptr failure;
  try {
    write(find_or_make(user, scope));
  } catch (const Error&) {
    failure = std::current_exception();
  }
  note_folder(user, scope);
  if (on_scope_used_) on_scope_used_(scope);
  if (failure) std::rethrow_exception(failure);
}

void Scratch::drop_drafts(const std::function<bool(const DraftName&)>& is_unwanted) {
  const std::lock_guard lock(mutex_);
  std::erase_if(drafts_, [&](const auto& entry) {
    if (!is_unwanted(entry.first)) return false;
    ++entry.second->turn;
    return true;
  });
}

}  // namespace tuned::runtime::store
