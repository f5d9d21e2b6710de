// tuned jobs, logs and stop.
#include <future>
#include <tuned/tune.hpp>

#include "tests/system/sharing/shared_cluster.hpp"

namespace tuned::testing {
namespace {

struct Talker {
  void say(const std::string& text) const { std::cout << prefix << text << '\n'; }
  using Methods = tuned::Methods<&Talker::say>;
  std::string prefix;
};

/// The first trial hangs.
double hang_once(tune::Trial& trial) {
  std::cout << "trial " << trial.id() << " is here" << std::endl;
  if (trial.id() == 0) sleep_for_ever();
  return 1;
}

class Commands : public SharedCluster {
 protected:
  std::future<tune::Results> start_search() {
    return std::async(std::launch::async, [this] {
      return tune::run(alice, tune::trainable(hang_once), {{"x", tune::uniform(0, 1)}},
                       {.name = "search",
                        .storage = folder / "results",
                        .num_samples = 2,
                        .max_concurrent_trials = 1,
                        .quiet = true});
    });
  }

  [[nodiscard]] bool logs_show(const std::string& id, const std::string& text) const {
    return eventually([&] {
      return daemons.command_as(alices, {"logs", id}).out.find(text) != text.npos;
    });
  }

  TemporaryFolder folder;
};

TEST_F(Commands, JobsAndLogsShowARunningTrialWhichCanBeStoppedAlone) {
  std::future<tune::Results> search = start_search();
  const std::string trial = id_of("trial");
  EXPECT_TRUE(logs_show(trial, "trial 0 is here"));
  EXPECT_TRUE(logs_show(id_of("job"), "(search/trial-0 on "));
  EXPECT_THAT(daemons.command({"logs", trial}).out, HasSubstr("trial 0 is here"));

  const auto jobs = listing(alices, {"jobs"});
  EXPECT_EQ(jobs.size(), 2U);
  EXPECT_EQ(jobs.at(0).at("name"), "sharing_test");
  EXPECT_THAT(jobs.at(0).at("place"), ::testing::EndsWith(":" + std::to_string(::getpid())));
  EXPECT_EQ(jobs.at(1).at("name"), "search");
  EXPECT_EQ(jobs.at(1).at("parent"), jobs.at(0).at("id"));
  EXPECT_EQ(jobs.at(1).at("place"), (folder / "results/search").string());
  EXPECT_EQ(jobs.at(1).at("holds").at("cpus"), 1);

  EXPECT_EQ(daemons.command_as(alices, {"stop", trial.substr(0, 8)}).out,
            "stopped the trial search/trial-0\n");
  const std::vector<tune::TrialResult> trials = search.get().trials();
  EXPECT_EQ(trials.at(0).state, tune::TrialState::failed);
  EXPECT_THAT(trials.at(0).error, HasSubstr("was stopped by alice"));
  EXPECT_EQ(trials.at(1).state, tune::TrialState::completed);
}

TEST_F(Commands, AStoppedExperimentThrowsAndItsJobGoesOn) {
  std::future<tune::Results> search = start_search();
  EXPECT_TRUE(logs_show(id_of("experiment"), "trial 0 is here"));
  EXPECT_EQ(daemons.command({"stop", id_of("experiment")}).status, 0);
  EXPECT_TRUE(throws(ErrorCode::cancelled, "stopped by admin", [&] { return search.get(); }));
  EXPECT_TRUE(eventually([&] { return is_idle(alice); }));
  EXPECT_THAT(alice.submit({}, node_name).get(), Not(IsEmpty()));
}

TEST_F(Commands, AnExperimentThatIsStoppedBeforeItsFirstTrialSaysWhoStoppedIt) {
  const tune::MakeSearcher stop_it_first = [this](const tune::Setup& setup) {
    EXPECT_EQ(daemons.command({"stop", id_of("experiment")}).status, 0);
    return tune::random_search()(setup);
  };
  EXPECT_TRUE(throws(ErrorCode::cancelled, "stopped by admin", [&] {
    return tune::run(alice, tune::trainable(hang_once), {{"x", tune::uniform(0, 1)}},
                     {.storage = folder / "results", .searcher = stop_it_first, .quiet = true});
  }));
  EXPECT_TRUE(eventually([&] { return is_idle(alice); }));
}

TEST_F(Commands, AStoppedJobsFuturesEndAndItsDetachedActorStays) {
  const auto lasting = alice.spawn<Counter>({.name = "lasting", .detached = true}, 3);
  const auto own = alice.spawn<Counter>({});
  const int process = on_the_host(own.call<&Counter::process>().get());
  const Future<void> endless = alice.submit({}, sleep_for_ever);
  const Future<void> unplaced = alice.submit({.resources = {.gpus = 1}}, sleep_for_ever);
  EXPECT_EQ(daemons.command_as(alices, {"stop", id_of("job")}).status, 0);
  EXPECT_THROW(endless.get(), Error);
  EXPECT_TRUE(throws(ErrorCode::cancelled, "stopped by alice", [&] { unplaced.get(); }));
  EXPECT_TRUE(eventually([&] { return is_gone(process) && is_idle(bob); }));
  EXPECT_EQ(connect(alices).find<Counter>("lasting").call<&Counter::add>(0).get(), 3);
}

TEST_F(Commands, AnActorsLogsAreItsOwnCanBeFollowedAndOutliveIt) {
  const auto talker = alice.spawn<Talker>({.name = "talker", .max_restarts = 5, .detached = true});
  const std::string id = id_of("detached actor");
  alice.spawn<Talker>({}).call<&Talker::say>("another's words").get();
  talker.call<&Talker::say>("first \x1b[2J").get();
  Process follower({tuned_binary(), "logs", "--follow", id, "--cluster", alices});
  ASSERT_TRUE(eventually([&] { return !follower.out().empty(); }));
  talker.call<&Talker::say>("second").get();
  ASSERT_TRUE(logs_show(id, "second"));

  EXPECT_EQ(daemons.command_as(alices, {"stop", id}).status, 0);
  EXPECT_EQ(follower.wait(), 0);
  EXPECT_THAT(follower.out(), ::testing::MatchesRegex("[^\n]*first \\?\\[2J\n[^\n]*second\n"));
  EXPECT_EQ(daemons.command_as(alices, {"logs", id}).out, follower.out());
  EXPECT_TRUE(throws(ErrorCode::unavailable, "stopped by alice",
                     [&] { talker.call<&Talker::say>("third").get(); }));
}

TEST_F(Commands, TheHeadKeepsOnlyTheEndOfMuchOutputAndSaysSo) {
  const auto talker = alice.spawn<Talker>({});
  ::testing::internal::CaptureStdout();
  talker.call<&Talker::say>("the start").get();
  for (int i = 0; i < 40; ++i) talker.call<&Talker::say>(std::string(50'000, 'x')).get();
  talker.call<&Talker::say>("the end").get();
  const bool has_end = logs_show(id_of("job"), "the end");
  static_cast<void>(::testing::internal::GetCapturedStdout());
  EXPECT_TRUE(has_end);
  const Finished logs = daemons.command_as(alices, {"logs", id_of("job")});
  EXPECT_EQ(logs.out.find("the start"), std::string::npos);
  EXPECT_THAT(logs.err, HasSubstr("dropped earlier output"));
}

TEST_F(Commands, AnIdThatIsNoTextIsNotFound) {
  for (std::vector<std::string> command :
       {std::vector<std::string>{"logs"}, {"stop"}, {"why"}, {"env", "--of"}, {"user", "remove"}}) {
    command.emplace_back("\xff");
    const Finished refused = daemons.command(command);
    EXPECT_THAT(refused.status, ::testing::AnyOf(1, 2)) << refused.err;
    EXPECT_THAT(refused.err, Not(HasSubstr("lost")));
  }
}

TEST_F(Commands, StopTakesOneIdAndNeverANameOrSeveral) {
  std::vector<PlacementGroup> groups;
  std::map<char, int> first_digits;
  groups.reserve(17);
  for (int i = 0; i < 17; ++i) {
    groups.push_back(alice.reserve({.name = "mine", .bundles = {{.cpus = 0.01}}}));
  }
  for (const GroupInfo& group : alice.groups()) ++first_digits[group.id[0]];
  const char shared =
      std::ranges::max_element(first_digits, {}, [](auto entry) { return entry.second; })->first;
  EXPECT_THAT(daemons.command_as(alices, {"stop", {shared}}).err, HasSubstr("more digits"));
  EXPECT_EQ(daemons.command_as(alices, {"stop", "mine"}).status, 2);
  EXPECT_EQ(daemons.command_as(alices, {"stop", ""}).status, 2);
  EXPECT_EQ(alice.groups().size(), 17U);
  EXPECT_EQ(daemons.command_as(alices, {"stop", alice.groups().at(0).id}).status, 0);
  EXPECT_EQ(alice.groups().size(), 16U);
}

}  // namespace
}  // namespace tuned::testing
