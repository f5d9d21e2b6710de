// What report.html holds. browser_test.cpp has what it shows.
#include "tests/tune/checks.hpp"
#include "tests/tune/web/searches.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

json data_in(const std::string& page) {
  const std::string opening = R"(id="data">)";
  const std::size_t start = page.find(opening) + opening.size();
  return json::parse(page.substr(start, page.find("</script>", start) - start));
}

class Report : public ::testing::Test {
 protected:
  TemporaryFolder folder;
  const fs::path dir = search_on(connect(), folder.path(), 12).dir();
  const std::string page = text_of(dir / "report.html");
};

TEST_F(Report, IsWrittenAtTheEndWithTrialsCurvesAndFailuresByCause) {
  EXPECT_THAT(page, Not(HasSubstr(markup)));
  const json data = data_in(page);
  EXPECT_EQ(data.at("states"), (json{{"completed", 9}, {"failed", 3}}));
  EXPECT_EQ(data.at("trials").size(), 12U);
  ASSERT_EQ(data.at("curves").size(), 9U);
  EXPECT_EQ(data.at("curves").at(0).at("points").size(), 3U);
  const json& failures = data.at("failures");
  ASSERT_EQ(failures.size(), 2U);
  EXPECT_EQ(failures.at(0).at("trials"), (json{3, 5}));
  EXPECT_THAT(failures.at(0).at("error"), HasSubstr(markup));
  EXPECT_EQ(failures.at(1).at("trials"), json::array({7}));
}

TEST_F(Report, IsWrittenAgainAfterACrashEvenWhereNoTrialIsLeft) {
  write_text(dir / "report.html", "of an earlier run");
  EXPECT_EQ(run({"python3", "-c", R"(import sqlite3, sys
with sqlite3.connect(sys.argv[1]) as record:
    record.execute("DELETE FROM experiment WHERE key = 'closed_in_boot'"))",
                 dir / "experiment.db"})
                .status,
            0);
  static_cast<void>(search_on(connect(), folder.path(), 12));
  EXPECT_THAT(text_of(dir / "report.html"), HasSubstr(R"("completed":9)"));
}

TEST_F(Report, OneThatCannotBeWrittenFailsNoExperiment) {
  fs::remove(dir / "report.html");
  write_text(dir / "report.html/mine", "");
  EXPECT_EQ(search_on(connect(), folder.path(), 13).trials().size(), 13U);
}

TEST_F(Report, TheCommandWritesTheSameAndReplacesNoOtherKindOfFile) {
  EXPECT_EQ(run({tuned_binary(), "report", dir, "-o", folder / "mine.html"}).status, 0);
  EXPECT_EQ(data_in(text_of(folder / "mine.html")), data_in(page));

  const std::string table = text_of(dir / "trials.csv");
  EXPECT_EQ(run({tuned_binary(), "report", dir, "-o", dir / "trials.csv"}).status, 2);
  EXPECT_EQ(text_of(dir / "trials.csv"), table);
  EXPECT_THAT(run({tuned_binary(), "report", dir, "-o", "/proc/none/a.html"}).err,
              HasSubstr("cannot write /proc/none/a.html"));
}

}  // namespace
}  // namespace tuned::testing
