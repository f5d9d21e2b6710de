#include "runtime/node/confinements.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "runtime/client/environment.hpp"
#include "runtime/process/command.hpp"
#include "runtime/process/confine.hpp"
#include "runtime/process/own_programs.hpp"
#include "runtime/process/remove_tree.hpp"
#include "runtime/remote/log.hpp"
#include "runtime/store/disk.hpp"
#include "runtime/store/names.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

/// A survey that takes longer serves later jobs too, for ten times as long as it took.
constexpr std::chrono::seconds slow_survey{5};
constexpr int use_per_survey_time = 10;

/// Empty where it does not exist.
fs::path real(const fs::path& path) {
  std::error_code missing;
  return fs::canonical(path, missing);
}

bool holds(const fs::path& folder, const fs::path& path) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

std::vector<PathRule> temporary_folders() {
  std::vector<PathRule> rules;
  for (const std::string_view name : {"/tmp", "/var/tmp", "/dev/shm"}) {
    const std::string path = real(name);
    if (path.empty() || std::ranges::count(rules, path, &PathRule::path) > 0) continue;
    rules.push_back(
        {path, name == "/dev/shm" ? Mount::shared_memory : Mount::temporary, Right::write});
  }
  return rules;
}

PublicPaths::Options landmarks(const NodeOptions& node) {
  Variables own = current_variables();
  PublicPaths::Options options{.hidden = {real(node.state), real(node.ticket)},
                               .personal = {real(own["HOME"]), real(".")}};
  if (const passwd* account = ::getpwuid(::geteuid()))
    options.personal.insert(real(account->pw_dir));
  for (const PathRule& folder : temporary_folders()) options.personal.insert(folder.path);
  std::istringstream folders(own["PATH"] + ':' + own["LD_LIBRARY_PATH"]);
  for (std::string folder; std::getline(folders, folder, ':');) options.sought.insert(real(folder));
  for (auto* paths : {&options.hidden, &options.personal, &options.sought}) paths->erase("");
  return options;
}

/// With the links on its way, which may lie in a folder that is covered.
void allow(const AllowedPath& allowed, const NodeOptions& node, std::vector<PathRule>& rules) {
  const fs::path path = real(allowed.path);
  const auto refusal = [&](const std::string& why) {
    return Error(ErrorCode::invalid_argument,
                 fmt::format("--allow-{}: {} {}", allowed.is_writable ? "write" : "read",
                             allowed.path.string(), why));
  };
  if (path.empty()) throw refusal("does not exist.");
  const fs::path state = real(node.state);
  if (holds(path, state) || holds(state, path) || holds(path, real(node.ticket))) {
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

/// False where someone else has taken the name, or the host has no shared memory.
bool make_own_folder(const fs::path& folder) {
  ::mkdir(folder.c_str(), S_IRWXU);
  struct stat status {};
  return ::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == ::geteuid();
}

}  // namespace

std::string why_cannot_confine() try {
  const CommandResult result = run_command({{own_program("launcher"), try_confinement_flag}});
  if (result.fault.empty()) return {};
  return result.errors.empty() ? "its trial of confinement " + result.fault : result.errors;
} catch (const Error& error) {
  return error.what();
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
  Confinement confinement{.public_paths = public_paths(), .own_paths = allowed_};
  std::vector<PathRule>& own = confinement.own_paths;
  for (const std::string& socket : harmless_sockets()) {
    own.push_back({socket, Mount::none, Right::all});
  }
  own.push_back({folders_.code(user), Mount::read_only, Right::read});
  for (const fs::path& folder : {folders_.home(user), folders_.temporary(user), scope_folder}) {
    store::make_private_folder(folder);
    own.push_back({folder, Mount::writable, Right::all});
  }
  for (PathRule& folder : temporary_folders()) own.push_back(std::move(folder));
  if (make_own_folder(shared_memory_) && make_own_folder(shared_memory_ / user)) {
    confinement.shared_memory = shared_memory_ / user;
  }
  return confinement;
}

void Confinements::forget(const std::string& user) const {
  if (store::is_name(user)) remove_tree(AT_FDCWD, (shared_memory_ / user).c_str());
}

Confinements::Rules Confinements::public_paths() {
  const Clock::time_point asked = Clock::now();
  const std::lock_guard lock(mutex_);
  if (last_rules_ && asked < good_until_) return last_rules_;
  const Clock::time_point start = Clock::now();
  PublicPaths::Survey survey = host_.survey();
  const Clock::duration took = Clock::now() - start;
  good_until_ = took < slow_survey ? start : start + use_per_survey_time * took;
  for (const std::string& folder : survey.too_large) {
    if (!warned_of_.insert(folder).second) continue;
    log().warn(
        "{} holds too many files to check, so users' workers do not see them all. Name what "
        "they need with --allow-read.",
        folder);
  }
  if (!last_rules_ || *last_rules_ != survey.rules) {
    last_rules_ = std::make_shared<const std::vector<PathRule>>(std::move(survey.rules));
  }
  return last_rules_;
}

}  // namespace tuned::runtime
