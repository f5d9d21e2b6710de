// Both pages, in Chromium.
#include "tests/tune/web/browser.hpp"

#include "tests/tune/web/searches.hpp"

namespace tuned::testing {
namespace {

using nlohmann::json;
using ::testing::AllOf;

void expect_plots_and_inert_markup(Browser& browser) {
  // A plot counts only where it has drawn data, and pixels.
  EXPECT_EQ(
      browser.evaluate(R"(all('canvas').filter((canvas) =>
      Chart.getChart(canvas).data.datasets.some(({data}) => data.length > 1) &&
      canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean))
    .map((canvas) => canvas.closest('section').id))"),
      (json{"progress", "curves", "parallel", "importance", "scatters", "scatters", "scatters"}));
  EXPECT_EQ(browser.evaluate("Chart.getChart(all('#importance canvas')[0]).data.labels[0]"),
            "matters");
  EXPECT_THAT(browser.text_of("#failures"),
              AllOf(HasSubstr("2 trials (3, 5)"), HasSubstr(markup), HasSubstr("1 trial (7)")));
  EXPECT_THAT(browser.text_of("#trials thead"), HasSubstr(markup));
  EXPECT_THAT(browser.text_of("#trials tbody"), HasSubstr(markup));
  EXPECT_EQ(browser.evaluate("all('img').length + (window.broken ?? 0)"), 0);
}

TEST(InChromium, TheReportDrawsItsPlotsSortsItsTableAndLoadsNothing) {
  const TemporaryFolder folder;
  const tune::Results results = search_on(connect(), folder.path(), 60);
  Browser browser;
  browser.open("file://" + (results.dir() / "report.html").native());
  expect_plots_and_inert_markup(browser);
  EXPECT_EQ(browser.evaluate("performance.getEntriesByType('resource').length"), 0);

  const std::string first_cell = "#trials td";
  EXPECT_EQ(browser.text_of(first_cell), std::to_string(results.best().id));
  for (const char* first_id : {"0", "59"}) {
    browser.evaluate("all('#trials th button')[0].click()");
    EXPECT_EQ(browser.text_of(first_cell), first_id);
  }
  browser.evaluate("all('#trials .buttons button')[1].click()");
  EXPECT_EQ(browser.text_of(first_cell), "34");
  EXPECT_EQ(browser.errors(), json::array());
}

TEST(InChromium, AReportWithoutAnyResultSaysSo) {
  const TemporaryFolder folder;
  const auto no_number = [](tune::Trial&) { return std::numeric_limits<double>::quiet_NaN(); };
  static_cast<void>(tune::run(connect(), tune::trainable(no_number), {},
                              {.name = "none", .storage = folder.path(), .quiet = true}));
  Browser browser;
  browser.open("file://" + (folder / "none/report.html").native());
  EXPECT_THAT(browser.text_of("#best"), HasSubstr("No trial has ended with a finite"));
  EXPECT_EQ(browser.errors(), json::array());
}

using DashboardInChromium = LiveSearch;

TEST_F(DashboardInChromium, ShowsNodesSharesWaitsLivePlotsAndLogs) {
  const Dashboard dashboard(alices);
  Browser browser;
  browser.open(dashboard.address);
  const auto comes_to_show = [&browser](const std::string& selector, const std::string& text) {
    return eventually([&] { return browser.text_of(selector).find(text) != std::string::npos; });
  };
  ASSERT_TRUE(comes_to_show("#experiment", "61 trials: 57 completed, 3 failed, 1 running"));
  expect_plots_and_inert_markup(browser);
  EXPECT_TRUE(comes_to_show("#nodes", "1 / 1"));
  EXPECT_TRUE(comes_to_show("#shares", "alice50%"));
  EXPECT_TRUE(comes_to_show("#waits", "64 CPU"));
  browser.evaluate("all('#jobs button').findLast((each) => each.textContent === 'logs').click()");
  EXPECT_TRUE(comes_to_show("#logs pre", std::string("trial 60 says ") + markup));
  EXPECT_EQ(browser.evaluate("all('img').length + (window.broken ?? 0)"), 0);
}

}  // namespace
}  // namespace tuned::testing
