#include "runtime/node/users/confinements.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <pwd.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <sstream>
#include <thread>

#include "runtime/base/child/command.hpp"
#include "runtime/base/child/own_programs.hpp"
#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/base/log.hpp"
#include "runtime/extension/environment.hpp"
#include "runtime/process/confine/confine.hpp"
#include "runtime/process/confine/landlock.hpp"
#include "runtime/process/confine/mount_view.hpp"
#include "runtime/process/confine/privileges.hpp"
#include "runtime/store/names.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds slow_survey{5};
constexpr std::size_t max_names_of_an_allowed_tree = 100'000;

/// The canonical path, or empty if `path` does not exist.
fs::path real(const fs::path& path) {
  std::error_code missing;
  return fs::canonical(path, missing);
}

PublicPaths::Options landmarks(const NodeOptions& node) {
  Variables own = current_variables();
  PublicPaths::Options options{.hidden = {real(node.state), real(node.ticket)},
                               .personal = {real(own["HOME"]), real(".")}};
  if (const passwd* account = ::getpwuid(::geteuid()))
    options.personal.insert(real(account->pw_dir));
  for (const fs::path& folder : temporary_folders()) options.personal.insert(folder);
  for (const AllowedPath& allowed : node.allowed_paths) options.skipped.insert(real(allowed.path));
  std::istringstream folders(own["PATH"] + ':' + own["LD_LIBRARY_PATH"]);
  for (std::string folder; std::getline(folders, folder, ':');) options.sought.insert(real(folder));
  for (auto* paths : {&options.hidden, &options.personal, &options.sought}) paths->erase("");
  return options;
}

/// Adds rules for `allowed`, and for the symbolic links that lead to it, which a mount may hide.
void allow(const AllowedPath& allowed, const NodeOptions& node, std::vector<PathRule>& rules) {
  const fs::path path = real(allowed.path);
  const auto refusal = [&](const std::string& why) {
    return Error(ErrorCode::invalid_argument,
                 fmt::format("--allow-{}: {} {}", allowed.is_writable ? "write" : "read",
                             allowed.path.string(), why));
  };
  if (path.empty()) throw refusal("does not exist.");
  const fs::path state = real(node.state);
  if (is_within(state, path) || is_within(path, state) || is_within(real(node.ticket), path)) {
    throw refusal("would open the node's state or ticket. Name the folders beside them.");
  }
  fs::path way;
  for (const fs::path& step : fs::absolute(allowed.path)) {
    if (std::error_code unreadable; fs::is_symlink(way / step, unreadable)) {
      rules.push_back({real(way) / step, Mount::read_only});
    }
    way /= step;
  }
  rules.push_back(allowed.is_writable ? PathRule{path, Mount::writable, Right::all}
                                      : PathRule{path, Mount::read_only, Right::read});
}

/// Covers the tickets and state folders in a tree that the admin allows. It may be huge, so this
/// reads only names, the upper ones first.
void cover_secrets(const fs::path& root, std::vector<PathRule>& rules) {
  std::size_t names = 0;
  for (std::deque<fs::path> folders{root}; !folders.empty(); folders.pop_front()) {
    std::error_code failed;
    for (fs::directory_iterator entry(folders.front(), failed), end; !failed && entry != end;
         entry.increment(failed)) {
      if (++names > max_names_of_an_allowed_tree) return;
      std::error_code gone;
      const std::string& path = entry->path().native();
      if (entry->is_symlink(gone)) continue;
      if (entry->is_directory(gone)) {
        folders.emplace_back(path);
      } else if (path.ends_with(".ticket")) {
        rules.push_back({path, Mount::closed});
      } else if (path.ends_with("/node.id")) {
        rules.push_back({folders.front(), Mount::closed});
      }
    }
  }
}

/// False where someone else has taken the name, or the host has no shared memory.
bool make_own_folder(const fs::path& folder) {
  ::mkdir(folder.c_str(), S_IRWXU);
  struct stat status {};
  return ::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == ::geteuid();
}

/// Each program adds its own rules to the shared ruleset, so rebuild it this often to shed them.
constexpr std::chrono::minutes longest_use{10};

std::size_t digest_of(const PublicPaths::Scan& survey) {
  constexpr std::size_t prime = 1'000'003;
  std::size_t digest = 0;
  for (const PathRule& rule : survey.listed) {
    digest = (digest * prime + std::hash<std::string>()(rule.path)) * prime + rule.inode;
  }
  return digest;
}

net::Fd build_ruleset(const std::vector<PathRule>& rules) {
  const auto fail = [] { tuned::fail(errno, "cannot list the host's public files for Landlock"); };
  const net::Fd host(::open("/", O_PATH | O_CLOEXEC));
  Landlock landlock;
  if (!host || !landlock.open_for_reading()) fail();
  for (const PathRule& rule : rules) {
    // A file that has gone or changed since the scan stays out of reach.
    const net::Fd file = find_beneath(host, rule.path.c_str());
    if (!file && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) fail();
    if (!file || !still_applies(rule.right, file)) continue;
    if (!landlock.allow(file, rule.right) && errno == ENOMEM) fail();
  }
  return landlock.release();
}

}  // namespace

std::string why_cannot_confine() try {
  const CommandResult result = run_command({{own_program("launcher"), try_confinement_flag}});
  if (result.fault.empty()) return {};
  return result.errors.empty() ? "its trial of confinement " + result.fault : result.errors;
} catch (const Error& error) {
  return error.what();
}

std::string why_cannot_hide_processes() {
  int error = 0;
  std::thread([&] {
    error = hide_others_processes() ? 0 : errno;
  }).join();  // The test mount ends with the thread.
  return error == 0 ? "" : "it cannot mount a new /proc: " + std::generic_category().message(error);
}

Confinements::Confinements(const NodeOptions& options, const UserFolders& folders)
    : folders_(folders),
      shared_memory_(fs::weakly_canonical("/dev/shm") / ("tuned-" + net::random_id())),
      host_(landmarks(options)) {
  for (const AllowedPath& path : options.allowed_paths) allow(path, options, allowed_);
  std::ranges::stable_sort(allowed_, {}, &PathRule::path);
}

Confinement Confinements::make(const std::string& user, const fs::path& scope_folder) {
  for (const PathRule& rule : allowed_) {
    static_cast<void>(::access((rule.path + "/.").c_str(), F_OK));  // It may be mounted on demand.
  }
  Confinement confinement = survey_host();
  std::vector<PathRule>& own = confinement.own_paths = allowed_;
  for (const PathRule& rule : allowed_) {
    if (rule.right != Right::none) cover_secrets(rule.path, own);
  }
  for (const std::string& socket : harmless_sockets()) {
    own.push_back({socket, Mount::none, Right::all});
  }
  own.push_back({folders_.code(user), Mount::read_only, Right::read});
  for (const fs::path& folder : {folders_.home(user), folders_.temporary(user), scope_folder}) {
    make_private_folder(folder);
    own.push_back({folder, Mount::writable, Right::all});
  }
  for (const fs::path& path : temporary_folders()) {
    fs::path folder = shared_memory_ / user;
    if (path != shared_memory_.parent_path() || !make_own_folder(shared_memory_) ||
        !make_own_folder(folder)) {
      folder = scope_folder / (".temporary-" + std::to_string(confinement.temporary.size()));
      make_own_folder(folder);
    }
    confinement.temporary.push_back({path, folder});
  }
  return confinement;
}

void Confinements::forget(const std::string& user) const {
  if (store::is_name(user)) remove_tree(AT_FDCWD, (shared_memory_ / user).c_str());
}

Confinement Confinements::survey_host() {
  const Clock::time_point asked = Clock::now();
  const std::lock_guard lock(mutex_);
  ListedFiles::Ruleset listed = listed_.last();
  if (asked < last_start_ && (listed || !has_listed_)) return {last_rules_, listed};
  const Clock::time_point start = Clock::now();
  PublicPaths::Scan survey = host_.survey();
  // Do not warn of the first scan, which also walks the trees that are then cached.
  if (last_rules_ && Clock::now() - start > slow_survey && warned_of_.insert("/").second) {
    log().warn(
        "each job waits over {} s while this node checks its host's files. --allow-read spares a "
        "large public tree that check.",
        slow_survey.count());
  }
  listed = listed_.ruleset_for(survey);
  has_listed_ = listed != nullptr;
  last_start_ = start;
  for (const std::string& folder : survey.too_large) {
    if (!warned_of_.insert(folder).second) continue;
    log().warn(
        "{} holds too many files to check, so it is closed to users' workers. Name what they need "
        "with --allow-read.",
        folder);
  }
  if (!last_rules_ || *last_rules_ != survey.rules) {
    last_rules_ = std::make_shared<const std::vector<PathRule>>(std::move(survey.rules));
  }
  return {last_rules_, listed};
}

ListedFiles::Ruleset ListedFiles::ruleset_for(const PublicPaths::Scan& survey) {
  const std::size_t digest = digest_of(survey);
  const auto now = std::chrono::steady_clock::now();
  Ruleset ruleset = last();
  if (ruleset && digest == digest_ && now < built_ + longest_use) return ruleset;
  ruleset = survey.listed.empty() ? nullptr
                                  : std::make_shared<const net::Fd>(build_ruleset(survey.listed));
  last_ = ruleset;
  digest_ = digest;
  built_ = now;
  return ruleset;
}

}  // namespace tuned::runtime
