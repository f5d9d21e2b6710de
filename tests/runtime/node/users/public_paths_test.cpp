// The rules that a survey gives, which needs no kernel that can enforce them.
#include "runtime/node/users/public_paths.hpp"

#include "tests/runtime/node/users/shell.hpp"

namespace tuned::testing {
namespace {

using runtime::Mount;
using runtime::Right;

using ::testing::ElementsAre;

auto is_rule(const fs::path& path, Mount mount, Right right = Right::none) {
  return ::testing::FieldsAre(path.string(), mount, right, ::testing::_);
}

TEST(PublicPaths, NameEachFileOfTheOwnersAndListThoseOfLargeTrees) {
  const TemporaryFolder folder;
  ASSERT_EQ(run_script("cd " + folder.path().string() +
                       " && umask 022 && chmod 755 . && mkdir closed large small state other && "
                       "touch closed/a small/a small/key small/bob.ticket state/a other/node.id && "
                       "chmod go= closed small/key && cd large && seq 5000 | xargs touch"),
            "");
  runtime::PublicPaths paths({.hidden = {folder / "state"}});
  for (int surveys = 0; surveys < 2; ++surveys) {
    const runtime::PublicPaths::Scan survey = paths.survey(folder.path());
    EXPECT_THAT(survey.rules,
                ElementsAre(is_rule(folder / "closed", Mount::closed),
                            is_rule(folder / "large", Mount::none, Right::read_listed),
                            is_rule(folder / "other", Mount::closed),
                            is_rule(folder / "small/a", Mount::none, Right::read_public_file),
                            is_rule(folder / "state", Mount::closed)));
    ASSERT_EQ(survey.listed.size(), 5000U);
    EXPECT_THAT(survey.listed[0],
                is_rule(folder / "large/1", Mount::none, Right::read_public_file));
  }
}

TEST(PublicPaths, CloseATreeThatIsTooLargeUnlessTheAdminAllowsIt) {
  const TemporaryFolder folder;
  ASSERT_EQ(
      run_script("cd " + folder.path().string() +
                 " && umask 022 && chmod 755 . && mkdir -p allowed large/inner small && touch "
                 "small/a && for at in allowed large/inner; do (cd $at; seq 99 | xargs touch); "
                 "done"),
      "");
  runtime::PublicPaths paths(
      {.personal = {folder.path()}, .skipped = {folder / "allowed"}, .max_entries_of_a_tree = 50});
  const runtime::PublicPaths::Scan survey = paths.survey(folder.path());
  EXPECT_THAT(survey.too_large, ElementsAre((folder / "large").string()));
  EXPECT_THAT(survey.rules,
              ElementsAre(is_rule(folder / "large", Mount::closed),
                          is_rule(folder / "small/a", Mount::none, Right::read_public_file)));
  EXPECT_EQ(paths.survey(folder.path()).rules, survey.rules);
}

}  // namespace
}  // namespace tuned::testing
