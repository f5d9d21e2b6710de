// The forms of `when` and `forbid` in a search file.
#include <map>

#include "tests/support/temporary_folder.hpp"
#include "tests/tune/checks.hpp"
#include "tune/config/search_file.hpp"
#include "tune/program/arguments/placeholders.hpp"
#include "tune/space/combinations.hpp"
#include "tune/space/conditions.hpp"
#include "tune/storage/database/json.hpp"

namespace tuned::config {
namespace {

using ::testing::HasSubstr;

class FileConditions : public ::testing::Test {
 protected:
  Search read(const std::string& more, const std::string& command = "p {args}") {
    testing::write_text(folder / "s.yaml", "command: " + command + R"(
space:
  solver: {choice: [sgd, l-bfgs, 3.1, 3.10]}
  top-k: {uniform_int: [1, 4]}
  fast: {choice: [yes, no], when: {solver: sgd}}
)" + more + '\n');
    return read_search(folder / "s.yaml");
  }

  std::string fault(const std::string& more, const std::string& command = "p") {
    return testing::refusal(ErrorCode::invalid_argument, [&] { return read(more, command); });
  }

  static int count(const tune::Space& space, const std::string& name) {
    const auto all = tune::detail::Combinations::of_countables(space);
    int found = 0;
    for (std::uint64_t index = 0; index < all.size(); ++index)
      found += tune::detail::settled(space, all.at(index)).contains(name) ? 1 : 0;
    return found;
  }

  testing::TemporaryFolder folder;
};

TEST_F(FileConditions, EachFormMeansTheSameUnderWhenAndForbid) {
  for (const auto& [form, points] :
       std::map<std::string, int>{// Of 20.
                                  {"{solver: 3.1}", 4},
                                  {"solver == 3.10", 4},
                                  {"solver == l-bfgs and top-k-1 > 1", 2},
                                  {"solver == \"sgd\" or top-k % 2 == 0", 14},
                                  {"not fast", 4},
                                  {"solver != sgd or not fast", 16},
                                  {"[{solver: l-bfgs}, {top-k: {above: 3}}, fast]", 11},
                                  {"{or: [{solver: l-bfgs}, {fast: no}], top-k: [1, 2]}", 4},
                                  {"{and: [top-k > 1, {not: {solver: sgd}}]}", 9},
                                  {"{not: [{solver: sgd}, {top-k: {min: 2, max: 3}}]}", 6},
                                  {"{solver: {not: [sgd, 3.10]}}", 8},
                                  {"{solver: {not: {above: 3}}}", 16},
                                  {"{not: {fast: yes}}", 4}}) {
    EXPECT_EQ(count(read("  x:\n    fixed: 1\n    when: " + form).space, "x"), points) << form;
    EXPECT_EQ(count(read("forbid:\n- " + form).space, "solver"), 20 - points) << form;
  }
}

TEST_F(FileConditions, APlainMapIsStoredAsPlainConditions) {
  const Search search = read("");
  EXPECT_EQ(tune::detail::exact_json(std::prev(search.space.end())->second),
            R"({"choice":["yes","no"],"when":{"solver":[{"choice":["sgd"]}]}})");
}

TEST_F(FileConditions, AFaultHasItsLineAndItsPlace) {
  EXPECT_THAT(fault("forbid:\n- fast\n- max(top-k, 2) = 2"),
              HasSubstr(R"(:8: forbid: at "= 2" in "max(top-k, 2) = 2": an operator must come)"));
  EXPECT_THAT(fault("  x: {fixed: 1, when: fsat or top-k > 1}"),
              HasSubstr(":6: space.x.when: the space has no \"fsat\". Did you mean fast?"));
  EXPECT_THAT(fault("  x: {fixed: 1, when: top-k == 5}"), HasSubstr("5 is not among the values"));
  EXPECT_THAT(fault("  x: {fixed: 1, when: []}"), HasSubstr("or an expression"));
  EXPECT_THAT(fault("forbid: {or: {fast: yes}}"), HasSubstr("needs a list"));
  for (const std::string negation : {"!fast", "! fast"})  // YAML would drop the sign.
    EXPECT_THAT(fault("forbid:\n- " + negation), HasSubstr("Put the text in quotes"));
}

TEST_F(FileConditions, AnOptionGoesWithTheParametersThatDoNotApply) {
  const std::string space = R"(  r: {uniform: [0, 1]}
  wide: {fixed: 1, when: solver == sgd or top-k > 2}
  narrow: {fixed: 2, when: fast and top-k > 1}
  low: {fixed: 3, when: r * top-k < 1}
  same: {fixed: 4, when: r*top-k<1})";
  const Search search = read(space, "p --pair {wide} {narrow} --both={low},{same} -x");
  const tune::Params params = tune::detail::settled(
      search.space, {{"solver", "l-bfgs"}, {"top-k", 2}, {"r", 0.9}, {"wide", 1}, {"low", 3}});
  EXPECT_THAT(program::Filling(search.spec.spellings, params, {}).fill(search.spec.words),
              ::testing::ElementsAre("p", "-x"));
  for (const char* command :
       {"p --pair {narrow} {wide}", "p --both={low},{wide}", "p {fast} {wide}"})
    EXPECT_THAT(fault(space, command), HasSubstr("does not apply")) << command;
}

TEST_F(FileConditions, AGpuKernelsRulesLeaveItsPoints) {
  testing::write_text(folder / "s.yaml", R"(command: p {args}
space:
  block_x: {uniform_int: [16, 256], step: 16}
  block_y: {choice: [1, 2, 4, 8, 16]}
  tile_x: {uniform_int: [1, 4]}
  tile_y: {uniform_int: [1, 4]}
  read_only: {choice: [0, 1]}
  use_padding: {choice: [0, 1]}
  use_shmem: {choice: [0, 1]}
  width: 15
forbid:
  - use_padding == 1 and block_x % 32 == 0
  - block_x*block_y>1024
  - use_padding and not use_shmem
  - not: use_shmem == 0 or ((block_x*tile_x+(width-1)))*((block_y*tile_y+(width-1))) < 12*1024
)");
  EXPECT_EQ(tune::detail::Combinations::of_countables(read_search(folder / "s.yaml").space).size(),
            4362U);
}

}  // namespace
}  // namespace tuned::config
