#include "runtime/node/workers/preparer.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "runtime/base/files/remove_tree.hpp"
#include "runtime/code/install.hpp"
#include "runtime/code/library_folders.hpp"
#include "runtime/env/worker_environment.hpp"
#include "runtime/extension/shared_files.hpp"
#include "runtime/extension/shipped_files.hpp"
#include "runtime/node/users/user_bounds.hpp"
#include "runtime/node/workers/worker_folder.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_remembered_programs = 256;
/// By then the processes of a removed user, which may have been writing, are gone.
constexpr std::chrono::seconds time_to_die{2};
/// How long a job's Landlock ruleset (see ListedFiles) is kept for the next job.
constexpr std::chrono::minutes time_to_keep_list{5};

/// The total size of the shipped files that are copied for each worker.
std::uint64_t copied_bytes(const proto::Launch& launch) {
  std::uint64_t bytes = 0;
  for (const proto::File& file : launch.files()) {
    if (file.size() < min_uncopied_bytes && !is_shared_file(file.name())) bytes += file.size();
  }
  return bytes;
}

}  // namespace

Variables Preparer::environment(const proto::StartWorker& order, const proto::Launch& launch,
                                bool has_own_home) const {
  NodeEnvironment node{
      .name = options_.name, .own = options_.environment, .declared = options_.declared};
  if (order.identity().user_number() != 0) node.own = public_variables(node.own);
  if (has_own_home) folders_.adapt(node.own, order.identity().user());
  return compose(layers_of(node, launch.environment(), order));
}

Prepared Preparer::recall(const proto::StartWorker& order, const proto::Launch& launch) {
  if (!options_.admin_only.empty() && order.identity().user_number() != 0) {
    throw Error(ErrorCode::invalid_argument, options_.admin_only + '.');
  }
  const fs::path folder = folder_of(launch.code(), folders_.code(order.identity().user()));
  store::CacheLimit& limit = store_.cache_limit();
  limit.pin(order.identity().scope(), {&folder, 1});
  // Once that folder has been evicted, neither its program nor its fork server is used again.
  Prepared prepared{
      .program_key = order.program_key() + ' ' + std::to_string(limit.edition(folder)),
      .memory_bytes = static_cast<std::uint64_t>(order.memory_bytes())};
  if (is_confined(order.identity())) {
    // A confined fork server mounts this scope's folder and keeps its rules, so it is not shared.
    const fs::path scope = store_.scope_folder(order.identity().user(), order.identity().scope());
    struct stat status {};
    ::stat(scope.c_str(), &status);
    prepared.program_key += ' ' + order.identity().scope() + ' ' + std::to_string(status.st_ino);
  }
  const std::lock_guard lock(mutex_);
  const auto known = programs_.find(prepared.program_key);
  if (known != programs_.end()) prepared.program = known->second;
  return prepared;
}

void Preparer::forget_programs() {
  const std::lock_guard lock(mutex_);
  programs_.clear();
}

void Preparer::drop_programs(const std::string& scope) {
  if (confinements_ == nullptr) return;
  const std::lock_guard lock(mutex_);
  std::erase_if(programs_, [&](const auto& entry) {
    const auto& [key, program] = entry;
    if (!program->confinement || key.find(' ' + scope + ' ') == key.npos) return false;
    thread_.loop().post([this, list = program->confinement->listed_files] {
      if (list) thread_.loop().after(time_to_keep_list, [list] {});
    });
    return true;
  });
}

void Preparer::set_home(std::optional<net::Endpoint> store) {
  const std::lock_guard lock(mutex_);
  home_ = std::move(store);
}

/// Fetches from `origin`. If that is gone, retries at the head's store, which may have restarted.
fs::path Preparer::fetch_file(const std::string& user, const proto::File& file,
                              const net::Endpoint& origin) {
  constexpr int max_tries = 5;
  constexpr std::chrono::milliseconds pause{100};
  net::Endpoint source = origin;
  std::optional<Error> first;
  for (int tries = 1;; ++tries) {
    try {
      return store_.fetch_file(user, file, source);
    } catch (const Error& error) {
      const bool is_lost =
          error.code() == ErrorCode::unavailable || error.code() == ErrorCode::permission_denied;
      if (!first) first = error;
      if (!is_lost || tries == max_tries) throw Error(*first);
    }
    for (std::optional<net::Endpoint> home; !home;) {
      if (is_ending_) throw Error(*first);
      std::this_thread::sleep_for(tries * pause);
      const std::lock_guard lock(mutex_);
      home = home_;
      source = home_.value_or(source);
    }
  }
}

Prepared Preparer::prepare(proto::StartWorker& order, proto::Launch launch, Prepared prepared) {
  const proto::WorkerIdentity& identity = order.identity();
  const FetchFile fetch = [&](const proto::File& file) {
    return fetch_file(identity.user(), file, from_proto(launch.origin()));
  };
  const std::optional<Account> account = folders_.open(identity.user(), identity.user_number());
  store_.pin_files(identity.user(), identity.scope(), launch.files());
  const fs::path scope_folder = store_.scope_folder(identity.user(), identity.scope());
  if (!prepared.program) {
    const bool has_own_home = account || is_confined(identity);
    store_.pin_files(identity.user(), identity.scope(), launch.code().files());
    Program program = install(launch.code(), environment(order, launch, has_own_home),
                              folders_.code(identity.user()), fetch);
    program.missing_folders =
        link_library_folders(launch, program.loader_folder, identity.user_number() == 0);
    store_.cache_limit().on_stored(program.loader_folder);
    program.account = account;
    if (program.account) program.account->hides_processes = options_.hides_processes;
    if (has_own_home) program.max_processes = max_processes_of_a_user();
    program.user = identity.user();
    if (is_confined(identity))
      program.confinement = confinements_->make(program.user, scope_folder);
    prepared.program = std::make_shared<const Program>(std::move(program));
    const std::lock_guard lock(mutex_);
    if (programs_.size() >= max_remembered_programs) programs_.clear();
    programs_[prepared.program_key] = prepared.program;
  }
  const fs::path folder = scope_folder / ("worker-" + identity.id());
  // Without files this runs on the node's thread, which must not wait for a disk measurement.
  std::optional<store::DiskQuota::Room> copies;
  if (!launch.files().empty())
    copies = store_.disk_quota().take_to_start_work(identity.user(), copied_bytes(launch));
  make_worker_folder(folder, launch, fetch, account ? std::optional(account->id) : std::nullopt);
  if (copies) store_.disk_quota().keep(std::move(*copies));

  proto::WorkerSetup& setup = prepared.setup;
  *setup.mutable_identity() = identity;
  *setup.mutable_launch() = std::move(launch);
  if (order.has_actor()) *setup.mutable_actor() = std::move(*order.mutable_actor());
  setup.set_node_name(options_.name);
  *setup.mutable_head() = to_proto(options_.head);
  *setup.mutable_store() = to_proto(store_.endpoint());
  setup.set_listen(options_.listen());
  setup.set_scope_folder(scope_folder);
  setup.set_files_folder(folder);
  setup.set_missing_folders(prepared.program->missing_folders);
  return prepared;
}

void Preparer::prepare(proto::StartWorker order, Done done) {
  proto::Launch launch;
  if (!parse(order.launch(), launch)) {
    return done(Error(ErrorCode::invalid_argument, "its description cannot be read."));
  }
  Prepared prepared;
  try {
    prepared = recall(order, launch);
  } catch (const Error& error) {
    return done(error);
  }
  const bool is_quick = prepared.program && launch.files().empty();
  const std::string user = order.identity().user();
  auto work = [this, order = std::move(order), launch = std::move(launch),
               prepared = std::move(prepared), done = std::move(done)]() mutable {
    try {
      done(prepare(order, std::move(launch), std::move(prepared)));
    } catch (const Error& error) {
      done(error);
    } catch (const std::exception& error) {
      done(Error(ErrorCode::unavailable, error.what()));
    }
  };
  if (is_quick) return work();
  run_for(user, std::move(work));
}

void Preparer::run_for(const std::string& user, store::ThreadPool::Task task) {
  std::shared_ptr<store::ThreadPool::Strand>& strand = strands_[user];
  if (!strand) strand = std::make_shared<store::ThreadPool::Strand>();
  thread_pool_.run(strand, [this, task = std::move(task)] {
    if (!is_ending_) task();
  });
}

void Preparer::remove_folder(const fs::path& folder) {
  if (::rmdir(folder.c_str()) == 0 && ::access(originals_of(folder).c_str(), F_OK) != 0) return;
  thread_.loop().post([folder] {
    // Whatever these fail to remove goes with the scope's folder.
    remove_tree(AT_FDCWD, folder.c_str());
    remove_tree(AT_FDCWD, originals_of(folder).c_str());
  });
}

void Preparer::forget(const std::string& user) {
  const auto clean = [this, user] {
    {
      const std::lock_guard lock(mutex_);
      std::erase_if(programs_, [&user](const auto& entry) { return entry.second->user == user; });
    }
    const auto remove = [this, user, id = folders_.id_of(user)] {
      folders_.remove(user, id);
      if (confinements_ != nullptr) confinements_->forget(user);
    };
    remove();
    thread_.loop().after(time_to_die, remove);
  };
  run_for(user, [this, clean] { thread_.loop().post(clean); });
  strands_.erase(user);
}

}  // namespace tuned::runtime
