#include <cstring>

#include "runtime/base/database.hpp"
#include "tests/tune/storage/tables/restarts.hpp"
#include "tune/proto/layout.hpp"
#include "tune/proto/tensorboard.pb.h"

namespace tuned::testing {
namespace {

using ::testing::Pair;
using tune::trainable;
using tune::detail::events_name;
using tune::tensorboard::Event;

/// tensorboard_test.cpp has TensorBoard check the checksums and the field numbers.
std::vector<Event> events_in(const fs::path& dir) {
  const std::string bytes = text_of(dir / events_name);
  std::vector<Event> events;
  for (std::uint64_t at = 0, size = 0; at + sizeof size <= bytes.size(); at += size + 16) {
    std::memcpy(&size, &bytes[at], sizeof size);
    EXPECT_TRUE(events.emplace_back().ParseFromString(bytes.substr(at + 12, size)));
  }
  return events;
}

std::vector<std::pair<int, double>> series_of(const tune::TrialResult& trial,
                                              const std::string& metric) {
  std::vector<std::pair<int, double>> series;
  for (const Event& event : events_in(trial.dir)) {
    for (const auto& value : event.summary().value()) {
      if (value.tag() == "tuned/" + metric) series.emplace_back(event.step(), value.simple_value());
    }
  }
  return series;
}

std::map<std::string, tune::Value> hparams_of(const tune::TrialResult& trial) {
  const Event start = events_in(trial.dir).at(1);
  std::map<std::string, tune::Value> hparams;
  for (const auto& entry :
       start.summary().value(0).metadata().plugin_data().content().session_start().hparams()) {
    hparams[entry.name()] = entry.value().has_number() ? tune::Value(entry.value().number())
                            : entry.value().has_flag() ? tune::Value(entry.value().flag())
                                                       : tune::Value(entry.value().text());
  }
  return hparams;
}

using EventFile = RunTest;

TEST_F(EventFile, LosesTheIterationsThatARestartDrops) {
  const tune::TrialResult trial =
      run(trainable(restart_once, fs::path()), {}, {.max_failures = 1, .checkpoint_every = 2})
          .best();
  EXPECT_THAT(series_of(trial, "loss"), ElementsAre(Pair(1, 1), Pair(2, 2), Pair(3, 3)));
  EXPECT_THAT(series_of(trial, "final"), ElementsAre(Pair(3, 7)));
}

TEST_F(EventFile, OfATrialThatStartsAfreshHasOnlyItsNewReportsAlsoInTheMirror) {
  const auto work = [](Trial& trial) {
    trial.report({{"loss", trial.attempt()}});
    if (trial.attempt() > 0) return;
    trial.report({{"loss", 9}});
    throw std::runtime_error("once");
  };
  const tune::Trainable what = trainable(work);
  const tune::Options options{.name = "a", .upload = folder / "mirror", .retry_failed = true};
  EXPECT_EQ(series_of(run(what, {}, options).trials().at(0), "loss").size(), 2U);
  const tune::TrialResult trial = run(what, {}, options).best();
  EXPECT_THAT(series_of(trial, "loss"), ElementsAre(Pair(1, 1)));
  EXPECT_EQ(text_of(folder / "mirror/a/trials/000000" / events_name),
            text_of(trial.dir / events_name));
}

TEST_F(EventFile, IsRepairedAfterAKill) {
  const auto search = [this] {
    return run(trainable(count_up), {{"x", tune::grid({1, 2, 3})}},
               {.name = "a", .max_iterations = 3});
  };
  std::vector<fs::path> files;
  std::vector<std::string> whole;
  for (const tune::TrialResult& trial : search().trials())
    whole.push_back(text_of(files.emplace_back(trial.dir / events_name)));
  fs::resize_file(files.at(0), whole.at(0).size() - 5);
  fs::remove(files.at(1));
  const auto written = fs::last_write_time(files.at(2));
  runtime::Database(storage / "a/experiment.db")
      .run_script("DELETE FROM experiment WHERE key = 'closed_in_boot'");
  search();
  for (std::size_t id = 0; id < files.size(); ++id) EXPECT_EQ(text_of(files[id]), whole[id]);
  EXPECT_TRUE(fs::last_write_time(files.at(2)) == written);
}

TEST_F(EventFile, OfACloneHasItsOwnParametersAndItsSourceKeepsItsCheckpoints) {
  const tune::Results results = run(trainable(count_up), {{"x", tune::uniform(0, 1)}},
                                    {.num_samples = 4,
                                     .max_iterations = 4,
                                     .scheduler = tune::pbt({.interval = 2}),
                                     .keep_checkpoints = {.count = tune::KeepCheckpoints::all}});
  ASSERT_GT(results.trials().size(), 4U);
  for (const tune::TrialResult& trial : results.trials()) {
    EXPECT_THAT(hparams_of(trial), ElementsAre(Pair("x", trial.params.at("x"))));
    std::vector<std::pair<int, double>> counts;
    std::set<std::string> checkpoints;
    for (int count = trial.cloned_from ? 2 : 1; count <= trial.iteration; ++count) {
      counts.emplace_back(count, count);
      checkpoints.insert(tune::detail::checkpoint_name(count));
    }
    EXPECT_EQ(series_of(trial, "count"), counts) << trial.id;
    EXPECT_EQ(names_in(trial.dir, "checkpoint_"), checkpoints) << trial.id;
  }
}

TEST_F(EventFile, FollowsAChangeOfTheSpace) {
  const tune::Trainable what = trainable([](Trial&) { return 1; });
  EXPECT_THAT(hparams_of(run(what, {{"size", tune::grid({1})}}, {.name = "a"}).best()),
              ElementsAre(Pair("size", 1.0)));
  const tune::Results results =
      run(what, {{"size", tune::grid({1, "auto"})}, {"fast", tune::fixed(true).earlier(true)}},
          {.name = "a"});
  EXPECT_THAT(hparams_of(results.trials().at(0)),
              ElementsAre(Pair("fast", true), Pair("size", "1")));
}

TEST_F(EventFile, IsApartFromTheTrialsOwnAndIsNotHandedBack) {
  const auto work = [](Trial& trial) {
    if (!trial.checkpoint()) {
      write_text("events.out.tfevents.1.host", "own");
      trial.report({{"loss", 1}}, [](const fs::path& to) { write_text(to / "state", ""); });
      throw std::runtime_error("once");
    }
    trial.report({{"loss", names_in(".", "events").size()}});
    write_text(events_name, "a namesake");
  };
  const tune::TrialResult trial = run(trainable(work), {}, {.max_failures = 1}).best();
  EXPECT_THAT(series_of(trial, "loss"), ElementsAre(Pair(1, 1), Pair(2, 1)));
  EXPECT_EQ(text_of(trial.dir / "events.out.tfevents.1.host"), "own");
  EXPECT_EQ(text_of(trial.dir / "outputs" / events_name), "a namesake");
}

}  // namespace
}  // namespace tuned::testing
