#include "tune/program/output/metrics_file.hpp"

#include "tests/tune/program/output/reading.hpp"

namespace tuned::program {
namespace {

/// The values that a file gives as it goes through these states.
Values values_in(const std::vector<std::string>& states, Reading reading = {"loss"}) {
  reading.metrics_file = "m";
  MetricsText text(reading);
  Reader reader(reading);
  const auto read = [&](const std::string& state, bool is_final) {
    for (const Entry& entry : text.new_entries(state, is_final)) reader.add(entry, 0);
  };
  for (const std::string& state : states) read(state, false);
  read(states.back(), true);
  reader.conclude();
  Values values;
  for (const Row& row : reader.take_rows()) values.push_back(row.metrics.at(reading.metric));
  return values;
}

TEST(MetricsText, GivesEachRowOnceHoweverTheFileGrows) {
  for (const std::string whole : {
           "epoch,loss\n1,2.5\n2,2.5\n3,15\n",
           ("\xef\xbb\xbf\"epoch\", \"loss\",note\r\n1, 2.5,\"a, "
            "b\"\r\n1,,\r\n\r\n2,\"2.5\",\r\n3,15,"),
           "loss\tepoch\r2.5\t1\r2.5\t2\r15\t3",
           "# seed = 1\n# a, b\nloss,epoch\n2.5,1\n# warm, now, 1\n2.5,2\n15,3\n# done\n",
           "# by savetxt\n# loss,epoch\n2.5,1\n2.5,2\n15,3\n",
           "# run 1\n{\"loss\": \"2.5%\"}\n{\"loss\": \"n/a\"}\n{\"loss\": 2.5}\n{\"loss\": 15}",
           "loss\n2.5\n2.5\n15",
           "{\"loss\": 2.5}\n{\"other\": 1}\n{\"loss\": 2.5}\r\n{\"loss\": 15}",
           "{\n\"loss\": 2.5\n}\n{\n\"loss\": 2.5\n}\n{\n\"loss\": 15\n}\n",
           "[{\"loss\": 2.5}, {\"loss\": 2.5},\n{\"loss\": 15}]",
           "{\"loss\": [2.5, 2.5, 15], \"acc\": [1, 2, 3]}",
           ("{\"log\": [{\"step\": 1, \"loss\": 2.5}, {\"step\": 2, \"loss\": 2.5}, {\"step\": 3, "
            "\"loss\": 15}]}"),
       }) {
    std::vector<std::string> states;
    for (std::size_t size = 1; size <= whole.size(); ++size)
      states.push_back(whole.substr(0, size));
    EXPECT_THAT(values_in(states), ElementsAre(2.5, 2.5, 15)) << whole;
    EXPECT_THAT(values_in({whole}), ElementsAre(2.5, 2.5, 15)) << whole;
  }
}

TEST(MetricsText, OneThatIsWrittenAnewGivesOnlyWhatIsNew) {
  EXPECT_THAT(values_in({"loss\n3\n", "acc,loss\n", "acc,loss\n,3\n1,2\n"}), ElementsAre(3, 2));
  EXPECT_THAT(values_in({"[{\"loss\": 3}]", "[{\"lo", "[{\"loss\": 3}, {\"loss\": 3}]"}),
              ElementsAre(3, 3));
  EXPECT_THAT(values_in({"{\"a\": {\"loss\": 3}}", "{\"a\": {\"loss\": 2}}",
                         "{\"a\": {\"loss\": 2}}", "{\"a\": {\"loss\": 2}, \"test\": 1}"},
                        {"a/loss"}),
              ElementsAre(3, 2, 2));
}

TEST(MetricsText, OfTwoKindsOfRowEachIsOfferedWithALineThatSelectsIt) {
  for (const std::string text : {
           "split,loss\ntrain,1\nval,8\ntrain,2\nval,7\n",
           "epoch,loss,split\n1,1 s,train\n1,8 s,val\n2,2000 ms,train\n2,7 s,val\n",
           "epoch,step,loss\n1,5,1\n1,,8\n2,10,2\n2,,7\n",
           "{\"epoch\": 1, \"loss\": 1, \"step\": 5}\n{\"epoch\": 1, \"loss\": 8}\n{\"epoch\": 2, "
           "\"loss\": 2, \"step\": 10}\n{\"epoch\": 2, \"loss\": 7}",
       }) {
    const std::string message =
        refusal(ErrorCode::invalid_argument, [&] { return values_in({text}); });
    std::vector<Values> readings;
    for (const Reading& reading : offered_in(message, "loss"))
      readings.push_back(values_in({text}, reading));
    EXPECT_THAT(readings, ::testing::UnorderedElementsAre(Values{1, 2}, Values{8, 7})) << message;
  }
}

TEST(MetricsText, RefusesWhatItMightMisread) {
  EXPECT_THAT(refusal(ErrorCode::failed, [] { return values_in({"loss\n1\nabout 2\n"}); }),
              HasSubstr("about 2"));
  EXPECT_THAT(refusal(ErrorCode::failed, [] { return values_in({"{\"loss\": 1}\n{\"loss\": 2"}); }),
              HasSubstr("not JSON"));
  EXPECT_THAT(refusal(ErrorCode::failed, [] { return values_in({"epoch;loss\n1;0,5\n"}); }),
              HasSubstr("no plain number"));
  EXPECT_THAT(
      refusal(ErrorCode::failed, [] { return values_in({"{\"loss\": 1}\n{\"loss\": \"0,5\"}"}); }),
      HasSubstr("no plain number"));
  EXPECT_THAT(refusal(ErrorCode::failed, [] { return values_in({"epoch,loss\n1,0,5\n"}); }),
              HasSubstr("more cells"));
  EXPECT_THAT(refusal(ErrorCode::invalid_argument,
                      [] { return values_in({"split,loss\ntrain,1\nval,2\n"}); }),
              AllOf(HasSubstr("train"), HasSubstr("val")));
}

}  // namespace
}  // namespace tuned::program
