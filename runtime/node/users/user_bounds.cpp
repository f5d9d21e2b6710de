#include "runtime/node/users/user_bounds.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <mutex>

#include "runtime/base/descriptors.hpp"
#include "runtime/base/files/disk.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/node/users/user_folders.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

/// Its socket, its two pipes, and that of a fork server, which may be its alone.
constexpr unsigned descriptors_of_a_worker = 4;
constexpr std::uint64_t memory_of_a_worker = std::uint64_t{8} << 20U;
constexpr std::uint64_t threads_of_a_worker = 4;

std::uint64_t room_for_threads() {
  rlimit processes{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_NPROC, &processes);
  std::uint64_t threads = processes.rlim_cur;
  for (const char* limit : {"/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"}) {
    if (std::uint64_t count = 0; std::ifstream(limit) >> count) threads = std::min(threads, count);
  }
  return threads;
}

/// What one user may have of it, also while there is no bound.
std::uint64_t most_of(const Quota& quota) {
  return quota.is_shared() ? quota.bound() : quota.capacity();
}

/// The report of a worker's exit, which is passed on once each watch has given its verdict.
class ExitReport {
 public:
  ExitReport(proto::ToHead report, UserBounds::Report pass_on, std::size_t watches)
      : report_(std::move(report)), pass_on_(std::move(pass_on)), awaited_(watches) {}

  void on_verdict(const std::optional<Error>& refusal) {
    const std::lock_guard lock(mutex_);
    if (refusal) {
      proto::Ending& ending = *report_.mutable_worker_exited()->mutable_ending();
      ending.Clear();
      ending.set_crashed(true);
      *ending.mutable_failure() =
          failure(refusal->code(), std::string("was ended, and the largest files that it had just "
                                               "written were removed: ") +
                                       refusal->what());
    }
    if (--awaited_ == 0) pass_on_(std::move(report_));
  }

 private:
  std::mutex mutex_;
  proto::ToHead report_;
  UserBounds::Report pass_on_;
  std::size_t awaited_;
};

}  // namespace

std::uint64_t max_processes_of_a_user() { return room_for_threads() / 2; }

UserBounds::UserBounds(const NodeOptions& options, StoreServer& store, WriterWatch::OnOverrun kill)
    : state_(options.state),
      node_(options.name.empty() ? net::host_name() : options.name),
      store_(store),
      kill_(std::move(kill)) {
  workers_.set_terms({.what = "workers on " + node_,
                      .remedy = "raise that node's --user-workers",
                      .bound = options.user_workers});
  const auto memory_bytes =
      static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  workers_.set_capacity(
      std::min(memory_bytes / memory_of_a_worker, room_for_threads() / threads_of_a_worker));
  descriptor_quota().set_terms(
      {.what = "file descriptors, for workers and links, on " + node_,
       .remedy = options.user_descriptors > 0
                     ? "raise --user-descriptors there"
                     : "raise `ulimit -n` there, or give --user-descriptors",
       .bound = options.user_descriptors});
}

void UserBounds::set_shared(bool is_shared) {
  workers_.set_shared(is_shared);
  descriptor_quota().set_shared(is_shared);
  store_.set_shared(is_shared);
  for (auto& [device, disk] : other_disks_) disk.quota.set_shared(is_shared);
  if (!is_shared || watch_) return;
  watch_.emplace(state_, store_.disk_quota(), kill_);
  for (const auto& [id, worker] : std::exchange(unwatched_, {})) {
    const auto& [user, folder, pid] = worker;
    watch_->add(id, user, folder);
    watch_->on_ready(id, pid);
  }
}

UserBounds::Admission UserBounds::admit_worker(const std::string& user) {
  Admission admission{.worker = Charge(workers_, user)};
  admission.worker.add(1);
  admission.descriptors = take_descriptors(user, descriptors_of_a_worker, DescriptorUse::worker);
  return admission;
}

void UserBounds::on_started(const proto::WorkerSetup& setup, const Program& program) {
  const proto::WorkerIdentity& worker = setup.identity();
  if (!watch_) {
    unwatched_[worker.id()] = {worker.user(), setup.files_folder(), 0};
    return;
  }
  std::vector<TemporaryMount> mounts;
  if (program.confinement) mounts = program.confinement->temporary;
  for (const TemporaryMount& mount : mounts) {
    if (!is_within(mount.folder, state_)) count(worker.user(), {mount.folder}, mount.path);
  }
  if (program.account) {
    for (const std::filesystem::path& folder : temporary_folders()) {
      count(worker.user(), {folder, program.account->id}, folder);
    }
  }
  for (WriterWatch* watch : watches()) {
    watch->add(worker.id(), worker.user(), setup.files_folder(), mounts);
  }
}

void UserBounds::count(const std::string& user, const store::WritableFolder& folder,
                       const std::string& name) {
  struct stat own {};
  struct stat state {};
  if (::stat(folder.path.c_str(), &own) != 0 || ::stat(state_.c_str(), &state) != 0) return;
  if (own.st_dev == state.st_dev) return store_.disk_quota().add_folder(user, folder);
  OtherDisk& disk = other_disks_.try_emplace(own.st_dev, name, node_, kill_).first->second;
  disk.quota.set_shared(workers_.is_shared());
  disk.quota.add_folder(user, folder);
}

std::vector<WriterWatch*> UserBounds::watches() {
  std::vector<WriterWatch*> all;
  if (watch_) all.push_back(&*watch_);
  for (auto& [device, disk] : other_disks_) all.push_back(&disk.watch);
  return all;
}

void UserBounds::on_report(proto::ToHead report, const Report& pass_on) {
  const std::vector<WriterWatch*> all = watches();
  if (report.has_worker_ready()) {
    proto::WorkerPlace& place = *report.mutable_worker_ready();
    // Half of the descriptors are left for the workers' links.
    place.set_max_workers(
        std::min(most_of(workers_), most_of(descriptor_quota()) / 2 / descriptors_of_a_worker));
    for (WriterWatch* watch : all) watch->on_ready(place.id(), place.pid());
    if (unwatched_.contains(place.id())) std::get<pid_t>(unwatched_[place.id()]) = place.pid();
  }
  if (!report.has_worker_exited()) return pass_on(std::move(report));
  const std::string id = report.worker_exited().id();
  unwatched_.erase(id);
  if (all.empty()) return pass_on(std::move(report));

  // Check for a full disk now: by the time the node's actor checks, files may have been removed.
  proto::Ending& ending = *report.mutable_worker_exited()->mutable_ending();
  if (ending.crashed() && is_full(state_)) ending.set_is_machinery_fault(true);
  const auto exit = std::make_shared<ExitReport>(std::move(report), pass_on, all.size());
  for (WriterWatch* watch : all) {
    watch->remove(id, [exit](const std::optional<Error>& refusal) { exit->on_verdict(refusal); });
  }
}

void UserBounds::close() {
  watch_.reset();
  other_disks_.clear();
}

bool UserBounds::is_at_bound(const Error& error) {
  // The refusal may have come from another node's store, so its code is all that there is.
  return error.code() == ErrorCode::limit_exceeded && workers_.is_shared() && !is_full(state_) &&
         !is_clearing_disk();
}

}  // namespace tuned::runtime
