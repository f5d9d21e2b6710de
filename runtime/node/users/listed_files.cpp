#include "runtime/node/users/listed_files.hpp"

#include <fcntl.h>

#include <cerrno>

#include "runtime/base/files/file_io.hpp"
#include "runtime/process/confine/landlock.hpp"
#include "runtime/process/confine/mount_view.hpp"

namespace tuned::runtime {
namespace {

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

net::Fd build(const std::vector<PathRule>& rules) {
  const auto fail = [] { base::fail(errno, "cannot list the host's public files for Landlock"); };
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

ListedFiles::Ruleset ListedFiles::ruleset_for(const PublicPaths::Scan& survey) {
  const std::size_t digest = digest_of(survey);
  const auto now = std::chrono::steady_clock::now();
  Ruleset ruleset = last();
  if (ruleset && digest == digest_ && now < built_ + longest_use) return ruleset;
  ruleset = survey.listed.empty() ? nullptr : std::make_shared<const net::Fd>(build(survey.listed));
  last_ = ruleset;
  digest_ = digest;
  built_ = now;
  return ruleset;
}

}  // namespace tuned::runtime
