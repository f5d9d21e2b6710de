// The rules that a survey gives, which needs no kernel that can enforce them.
#include "runtime/node/public_paths.hpp"

#include "tests/runtime/unix_users/shell.hpp"

namespace tuned::testing {
namespace {

using runtime::Mount;
using runtime::PathRule;
using runtime::Right;

TEST(PublicPaths, NameEachFileOfTheOwnersButForLargeTreesWithNothingPrivate) {
  const TemporaryFolder folder;
  ASSERT_EQ(run_script("cd " + folder.path().string() +
                       " && umask 022 && chmod 755 . && mkdir closed large small state other && "
                       "touch closed/a small/a small/key small/bob.ticket state/a other/node.id && "
                       "chmod go= closed small/key && cd large && seq 5000 | xargs touch"),
            "");
  runtime::PublicPaths paths({.hidden = {folder / "state"}});
  const std::vector<PathRule> expected{{folder / "closed", Mount::closed},
                                       {folder / "large", Mount::none, Right::read_if_public},
                                       {folder / "other", Mount::closed},
                                       {folder / "small/a", Mount::none, Right::read_if_public},
                                       {folder / "state", Mount::closed}};
  EXPECT_EQ(paths.survey(folder.path()).rules, expected);
  EXPECT_EQ(paths.survey(folder.path()).rules, expected);
}

}  // namespace
}  // namespace tuned::testing
