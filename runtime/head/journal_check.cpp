#include "runtime/head/journal_check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/head/head.hpp"
#include "runtime/head/journal/journal.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

bool has_admin(const std::string& bytes) {
  proto::JournalEntry entry;
  return parse(bytes, entry) && std::ranges::any_of(entry.users().users(), [](const auto& user) {
           return user.name() == admin_name;
         });
}

void try_to_recover(const fs::path& journal) {
  const std::vector<std::string> entries = Journal::inspect(journal);
  if (std::ranges::none_of(entries, has_admin)) {
    throw Database::Damaged(journal, fmt::format("it lacks its users. {}-wal may be lost",
                                                 journal.filename().native()));
  }
  try {
    static_cast<void>(Head(Head::Settings{}).on_start(entries));
  } catch (const Error& error) {
    throw Database::Damaged(journal, error.what());
  }
}

}  // namespace

void check_journal(const fs::path& journal, const fs::path& key) try {
  if (exists(key)) try_to_recover(journal);
} catch (const Database::Damaged& damage) {
  throw Error(ErrorCode::invalid_argument,
              fmt::format("the head's journal {0} is damaged: {1}. The head would forget its users "
                          "and their work, so it does not start. Nothing was changed.\n"
                          "Restore {2}, with {2}-wal where there was one, from a backup. Or start "
                          "a new cluster, with no users and new tickets: move {3} and {2}* away.",
                          journal.native(), damage.finding(), journal.filename().native(),
                          key.filename().native()));
}

}  // namespace tuned::runtime
