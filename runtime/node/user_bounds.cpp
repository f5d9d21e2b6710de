#include "runtime/node/user_bounds.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "runtime/proto/convert.hpp"
#include "runtime/quota/descriptors.hpp"
#include "runtime/store/disk_space.hpp"

namespace tuned::runtime {
namespace {

/// Its socket, its two pipes, and that of a fork server, which may be its alone.
constexpr unsigned descriptors_of_a_worker = 4;
constexpr std::uint64_t memory_of_a_worker = std::uint64_t{8} << 20U;
constexpr std::uint64_t threads_of_a_worker = 4;

std::uint64_t room_for_workers() {
  const auto memory_bytes =
      static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  rlimit processes{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_NPROC, &processes);
  std::uint64_t threads = processes.rlim_cur;
  if (std::uint64_t ids = 0; std::ifstream("/proc/sys/kernel/pid_max") >> ids) {
    threads = std::min(threads, ids);
  }
  return std::min(memory_bytes / memory_of_a_worker, threads / threads_of_a_worker);
}

}  // namespace

UserBounds::UserBounds(const NodeOptions& options, StoreServer& store, WriterWatch::OnOverrun kill)
    : state_(options.state), store_(store), kill_(std::move(kill)) {
  const std::string node = options.name.empty() ? net::host_name() : options.name;
  workers_.set_terms({.what = "workers on " + node,
                      .remedy = "raise that node's --user-workers",
                      .bound = options.user_workers});
  workers_.set_capacity(room_for_workers());
  descriptor_quota().set_terms(
      {.what = "file descriptors, for workers and links, on " + node,
       .remedy = options.user_descriptors > 0
                     ? "raise --user-descriptors there"
                     : "raise `ulimit -n` there, or give --user-descriptors",
       .bound = options.user_descriptors});
}

void UserBounds::set_shared(bool is_shared) {
  workers_.set_shared(is_shared);
  descriptor_quota().set_shared(is_shared);
  store_.set_shared(is_shared);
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

void UserBounds::on_started(const proto::WorkerSetup& setup) {
  const proto::WorkerIdentity& worker = setup.identity();
  if (watch_) return watch_->add(worker.id(), worker.user(), setup.files_folder());
  unwatched_[worker.id()] = {worker.user(), setup.files_folder(), 0};
}

void UserBounds::on_report(proto::ToHead report, const Report& pass_on) {
  if (report.has_worker_ready()) {
    const proto::WorkerPlace& place = report.worker_ready();
    if (watch_) watch_->on_ready(place.id(), place.pid());
    if (unwatched_.contains(place.id())) std::get<pid_t>(unwatched_[place.id()]) = place.pid();
  }
  if (!report.has_worker_exited()) return pass_on(std::move(report));
  const std::string id = report.worker_exited().id();
  unwatched_.erase(id);
  if (!watch_) return pass_on(std::move(report));

  const bool was_full = store::is_full(state_);
  watch_->remove(id, [pass_on, was_full,
                      report = std::move(report)](const std::optional<Error>& refusal) mutable {
    proto::Ending& ending = *report.mutable_worker_exited()->mutable_ending();
    if (refusal) {
      ending.Clear();
      ending.set_crashed(true);
      *ending.mutable_failure() =
          failure(refusal->code(), std::string("was ended, and the largest files that it had just "
                                               "written were removed: ") +
                                       refusal->what());
    } else if (was_full && ending.crashed()) {
      ending.set_is_machinery_fault(true);  // By the time that the node looks, there may be room.
    }
    pass_on(std::move(report));
  });
}

bool UserBounds::is_at_bound(const Error& error) {
  // The refusal may have come from another node's store, so its code is all that there is.
  return error.code() == ErrorCode::limit_exceeded && workers_.is_shared() &&
         !store::is_full(state_) && !is_clearing_disk();
}

}  // namespace tuned::runtime
