// `learn_from`: what is read from each kind of source, and what a search makes of it.
#include <fmt/format.h>

#include <cmath>
#include <tuned/tune.hpp>

#include "runtime/base/database.hpp"
#include "tests/tune/analysis/ranking_test.hpp"
#include "tune/space/draws.hpp"

namespace tuned::testing {
namespace {

using tune::Params;

const tune::Space mixed{{"rate", tune::uniform(0, 1)},
                        {"depth", tune::uniform_int(1, 9)},
                        {"kind", tune::choice({"a", "b; \"c\"", true})}};

class LearnFrom : public RankingTest {
 protected:
  /// The first point of a search that learns from `source`.
  std::string first_point(tune::Mode mode = tune::Mode::min) const {
    tune::AskTell search(mixed, {.mode = mode, .seed = 1, .learn_from = {source}});
    const Params params = search.ask().value().params;
    return fmt::format("{:.4} {} {}", params.get<double>("rate"), params.get<int>("depth"),
                       params.at("kind").text());
  }

  std::string fault_of(const std::string& table) const {
    write_text(source, table);
    return refusal(ErrorCode::invalid_argument, [this] { return first_point(); });
  }

  fs::path source = folder / "source";
};

TEST_F(LearnFrom, ATableIsReadAsSpreadsheetsSaveIt) {
  for (const char* table :
       {"rate,depth,kind,value\n0.5,2,a,3\n0.25,7,\"b; \"\"c\"\"\",1.5\n0.1,1,TRUE,\n",
        "\xEF\xBB\xBFMy "
        "runs;;;\r\n;;;\r\nValue;Rate;Depth;Kind;note\r\n3;0,5;2;a;\"two\r\nlines\"\r\n"
        "1,5;2,5E-01;7,0;\"b; \"\"c\"\"\"\r\n;;;\r\n",
        "value\tparams_rate\tparams_depth\tparams_kind\tstate\r0\t1\t1\ta\tPRUNED\r"
        "0\t1\t1\ta\tFAIL\r1\t25%\t7\tb; \"c\"\tCOMPLETE"}) {
    write_text(source, table);
    EXPECT_EQ(first_point(), "0.25 7 b; \"c\"") << table;
  }
  write_text(source, "rate,depth,kind,value\n0.5,2,a,3\n1.5,12,TRUE,4\n");
  EXPECT_EQ(first_point(tune::Mode::max), "1 9 true") << "the nearest point of the space";
}

TEST_F(LearnFrom, ACategoryMatchesWhetherOrNotItsAccentIsComposed) {
  const std::string one = "caf\u00e9";
  const std::string two = "cafe\u0301";
  for (const auto& [listed, saved] : {std::pair(one, two), std::pair(two, one)}) {
    write_text(source, "kind,value\ntea,2\n" + saved + ",1\nmilk,3\n");
    tune::AskTell search({{"kind", tune::choice({"tea", "milk", listed})}},
                         {.seed = 1, .learn_from = {source}});
    EXPECT_EQ(search.ask().value().params.at("kind").text(), listed);
  }
}

TEST_F(LearnFrom, ATrialThatBreaksAConstraintIsNotTakenForTheBest) {
  search("echo loss=$1 size=$((10 - $1))");
  tune::AskTell warmed({{"x", tune::uniform_int(1, 99)}},
                       {.seed = 1,
                        .learn_from = {home()},
                        .objectives = {{"loss"}},
                        .constraints = {{"size", tune::Relation::below, 9}}});
  EXPECT_EQ(warmed.ask().value().params.at("x"), 2);
}

TEST_F(LearnFrom, ASourceThatCannotHelpIsRefusedWithTheReason) {
  EXPECT_THAT(refusal(ErrorCode::invalid_argument, [this] { return first_point(); }),
              HasSubstr("source: No such file"));
  EXPECT_THAT(fault_of("rate,depth,kind,loss\n1,1,a,1"), HasSubstr("no column is named \"value\""));
  EXPECT_THAT(fault_of("lr,depth,kind,value\n1,1,a,1"), HasSubstr("no column is named \"rate\""));
  EXPECT_THAT(fault_of("rate,depth,kind,value\n1,1,a,nan"), HasSubstr("no finished trial"));
  EXPECT_THAT(fault_of("rate,depth,kind,value\n1,1,a,1\nhigh,1,a,1"),
              HasSubstr("row 3: rate needs"));
  EXPECT_THAT(fault_of("rate;depth;kind;value\n0,5;1;a;1.234"), HasSubstr("group thousands"));
}

TEST_F(LearnFrom, AStudyHasItsOwnDirectionAndItsCategoriesByIndex) {
  runtime::Database(source).run_script(R"(
    CREATE TABLE studies (study_id, study_name);
    CREATE TABLE study_directions (study_id, objective, direction);
    CREATE TABLE study_system_attributes (study_id, key, value_json);
    CREATE TABLE trials (trial_id, study_id, state);
    CREATE TABLE trial_values (trial_id, objective, value, value_type);
    CREATE TABLE trial_params (trial_id, param_name, param_value, distribution_json);
    INSERT INTO studies VALUES (1, 'old');
    INSERT INTO study_directions VALUES (1, 0, 'MAXIMIZE');
    INSERT INTO trials VALUES (1, 1, 'COMPLETE'), (2, 1, 'COMPLETE'), (3, 1, 'PRUNED'),
      (4, 1, 'COMPLETE'), (5, 1, 'RUNNING');
    INSERT INTO trial_values VALUES (1, 0, -2, 'FINITE'), (2, 0, -1, 'FINITE'), (3, 0, 5, 'FINITE'),
      (4, 0, NULL, 'INF_NEG');
    INSERT INTO trial_params
      SELECT trial_id, 'rate', trial_id / 10.0, '{"attributes": {}}' FROM trials UNION
      SELECT trial_id, 'depth', trial_id + 1.0, '{"attributes": {}}' FROM trials UNION
      SELECT trial_id, 'kind', trial_id % 2, '{"attributes": {"choices": [true, "a"]}}' FROM trials)");
  const std::string before = text_of(source);
  EXPECT_EQ(first_point(), "0.2 3 true");
  EXPECT_EQ(text_of(source), before);
}

TEST_F(LearnFrom, AnExperimentOrItsTableGuidesAnotherButIsNotItsResult) {
  domain = "{grid: [900, 123, 500]}";
  search("echo loss=$1");
  fs::copy(home() / "trials.csv", dir / "runs.csv");
  const std::string space = "space: {x: {uniform_int: [0, 1000]}}\nlearn_from: ";
  for (const char* name : {"tuned_results/a", "runs.csv"}) {
    const Json trials = trials_of("ls; echo loss=1$1", "{x}", space + name);
    EXPECT_THAT(each(trials, "/params/x"), ElementsAre(123)) << name;
    EXPECT_EQ(best["metrics"]["loss"], 1123);
  }
  EXPECT_THAT(text_of(home_of(best) / "stdout.log"), Not(HasSubstr("runs.csv")));
  last = tuned_run("command: echo {x}\nmetric: f1\nmode: max\n" + space + "tuned_results/a");
  EXPECT_EQ(last.status, 2);
  EXPECT_THAT(last.err, AllOf(HasSubstr("its trials have no \"f1\""), HasSubstr("loss")));
}

double bowl(const Params& params, double centre) {
  double sum = 0;
  for (const auto& entry : params) sum += std::pow(*entry.second.as<double>() - centre, 2);
  return sum;
}

TEST_F(LearnFrom, ARelatedSourceLeadsTheWayAndOneThatMisleadsIsSoonSetAside) {
  tune::Space cube;
  for (const char* name : {"a", "b", "c", "d"}) cube.add(name, tune::uniform(0, 1));
  const auto points_after = [&](double sign) {
    std::string table = "a,b,c,d,value\n";
    for (int id = 0; id < 60; ++id) {
      const Params params = tune::detail::Draws(0, id).point(cube, {});
      for (const auto& entry : params) table += entry.second.text() + ',';
      table += fmt::format("{}\n", sign * bowl(params, 0.35));
    }
    write_text(source, table);
    // Random points depend only on the trial's id, so the others are the source's.
    tune::AskTell warm(cube,
                       {.seed = 1, .searcher = tune::random_search(), .learn_from = {source}});
    tune::AskTell cold(cube, {.seed = 1, .searcher = tune::random_search()});
    int guided = 0;
    for (int id = 0; id < 24; ++id) {
      const Params params = warm.ask().value().params;
      guided += params == cold.ask().value().params ? 0 : 1;
      warm.tell(id, bowl(params, 0.3));
    }
    return std::pair(guided, warm.best().metrics.at("value"));
  };
  EXPECT_LT(points_after(1).second, 0.005);
  EXPECT_LE(points_after(-1).first, 2);
}

}  // namespace
}  // namespace tuned::testing
