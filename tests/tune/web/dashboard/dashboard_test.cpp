// What the dashboard's server gives, and to whom.
#include <httplib.h>

#include "tests/tune/web/searches.hpp"

namespace tuned::testing {
namespace {

using nlohmann::json;

class DashboardServer : public LiveSearch {
 protected:
  static std::string origin_of(const Dashboard& dashboard) {
    return dashboard.address.substr(0, dashboard.address.rfind('/'));
  }

  static httplib::Response get(const Dashboard& dashboard, const std::string& target) {
    httplib::Client client(origin_of(dashboard));
    client.set_read_timeout(patience);
    const httplib::Result result = client.Get(target);
    if (!result) throw std::runtime_error("no answer to " + target);
    return *result;
  }

  /// With its token, and about alice's experiment.
  [[nodiscard]] httplib::Response view(const Dashboard& dashboard, const std::string& path) const {
    return get(dashboard,
               path + dashboard.address.substr(dashboard.address.find('?')) + "&id=" + experiment);
  }
};

TEST_F(DashboardServer, AnswersOnLoopbackAndOnlyWithItsOwnToken) {
  const Dashboard dashboard(alices);
  const Dashboard other(alices);
  EXPECT_THAT(dashboard.address, ::testing::StartsWith("http://127.0.0.1:"));
  const std::string port = origin_of(dashboard).substr(origin_of(dashboard).rfind(':') + 1);
  EXPECT_THAT(run({"ss", "-Hltn", "sport", port}).out, HasSubstr(" 127.0.0.1:" + port + ' '));
  for (const std::string path : {"/", "/cluster", "/experiment", "/logs", "/none"}) {
    for (const std::string& query :
         {std::string(), std::string("?token="), other.address.substr(other.address.find('?'))}) {
      EXPECT_EQ(get(dashboard, path + query).status, 403) << path << query;
    }
  }
  EXPECT_EQ(view(dashboard, "/").status, 200);
  const std::string no_text = dashboard.address.substr(dashboard.address.find('?')) + "&id=%ff";
  EXPECT_EQ(get(dashboard, "/logs" + no_text).status, 404);
  EXPECT_EQ(get(dashboard, "/experiment" + no_text).status, 404);
  EXPECT_THAT(run({tuned_binary(), "dashboard", "--cluster", alices, "--port", port}).err,
              HasSubstr("Give another --port"));
}

TEST_F(DashboardServer, ShowsWhatTheTicketMaySeeAndNoMore) {
  const Dashboard hers(alices);
  const Dashboard admins(daemons.ticket());
  const Dashboard his(bobs);
  for (const Dashboard* allowed : {&hers, &admins}) {
    EXPECT_TRUE(eventually([&] {
      const httplib::Response seen = view(*allowed, "/experiment");
      return seen.status == 200 && json::parse(seen.body).at("trials").size() == 61;
    }));
    EXPECT_TRUE(eventually(
        [&] { return view(*allowed, "/logs").body.find("trial 60 says") != std::string::npos; }));
    const json cluster = json::parse(view(*allowed, "/cluster").body);
    EXPECT_THAT(cluster.at("jobs").dump(), HasSubstr(experiment));
    EXPECT_THAT(cluster.at("waits").dump(), HasSubstr("64 CPU"));
    EXPECT_EQ(cluster.at("users").is_null(), allowed == &hers);
  }
  EXPECT_EQ(view(his, "/experiment").status, 404);
  EXPECT_EQ(view(his, "/logs").status, 404);
  const json cluster = json::parse(view(his, "/cluster").body);
  EXPECT_EQ(cluster.at("nodes").size(), 3U);
  EXPECT_THAT(cluster.at("waits"), IsEmpty());
  EXPECT_THAT(cluster.dump(), Not(::testing::AnyOf(HasSubstr("descent"), HasSubstr("alice"))));
}

TEST_F(DashboardServer, SaysThatTheHeadIsAwayAndGoesOnWhenItIsBack) {
  const Dashboard dashboard(alices);
  daemons.kill("head");
  EXPECT_TRUE(eventually([&] { return view(dashboard, "/cluster").status == 503; }));
  daemons.restart_head();
  EXPECT_TRUE(eventually([&] { return view(dashboard, "/experiment").status == 200; }));
}

}  // namespace
}  // namespace tuned::testing
