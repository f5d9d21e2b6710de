#include <cmath>

#include "tests/tune/program/output/reading.hpp"

namespace tuned::program {
namespace {

std::string real(const char* name) { return testing::text_of(std::string(OUTPUTS) + name); }

TEST(Reader, ReadsWhatRealProgramsPrint) {
  EXPECT_THAT(values_of(real("svm-train.stdout"), {"Cross Validation Accuracy"}), ElementsAre(75));
  EXPECT_THAT(values_of(real("svm-train.stdout"), {"Accuracy"}), ElementsAre(75));
  EXPECT_THAT(values_of(real("xgboost.stderr"), {"valid-mlogloss"}),
              Pointwise(DoubleNear(1e-6), Values{0.756385, 0.755643, 0.749697, 0.751817}));
  EXPECT_THAT(values_of(real("python.stdout"), {"val loss"}), ElementsAre(1.0081, 0.5081, 0.3414));
  EXPECT_THAT(doubt_about(real("python.stdout")),
              AllOf(HasSubstr("metric: val loss"), HasSubstr("Epoch 1/3")));

  const auto rows = rows_of(real("xgboost-warning.stderr"), {"valid-mlogloss"});
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_NEAR(rows[0].at("valid-mlogloss"), 1.234753, 1e-6);
  EXPECT_EQ(rows[0].size(), 4U);

  Reader reader({"mlogloss"});
  reader.add(Stream::err, real("xgboost.stderr"));
  EXPECT_FALSE(reader.has_rows());
  EXPECT_THAT(reader.lack(),
              HasSubstr("train-merror, train-mlogloss, valid-merror, valid-mlogloss"));
}

TEST(Reader, ReadsANumberInEachFormThatLeavesNoDoubt) {
  const std::vector<std::pair<const char*, double>> lines{
      {"loss: 0.5", 0.5},
      {"loss=93.1%", 93.1},
      {"  loss =  1.0D-3 ", 1e-3},
      {"loss=-.5E+2,acc=1", -50},
      {"the loss: 0.5.", 0.5},
      {"[loss=3]", 3},
      {"loss=\u22122", -2},
      {"loss: 1.5s", 1.5},
      {"loss: 0.5 +/- 0.1", 0.5},
      {"loss=0.5\u00b10.1", 0.5},
      {"loss: tensor(0.25, grad_fn=<x>)", 0.25},
      {"{'loss': np.float64(2.0)}", 2},
      {R"({"loss": "0.5"})", 0.5},
      {"loss=-Infinity", -INFINITY},
      {"\x1b[1;32mloss\x1b[0m=\x1b[31m7\x1b[m\x1b(B", 7},
      {"\x1b]0;loss=1\aloss=2", 2},
      {"10%| loss=9\r100%| loss=4\r", 4},
      {"loss=9\b8", 8},
      {"best_loss=1 loss=2 loss.x=3 --loss=4", 2},
      {"training...loss=6", 6},
      {"loss=1e999", INFINITY},
      {"loss: 0.5 128 samples/s", 0.5},
      {"loss=tensor([9.])", 9},
      {"bar\nloss=9\x1b[1Abar\nloss=8\x1b[Aloss=7\nbar", 7},
      {"\xff\xfe loss=5 \xff", 5},
      {R"({"note": "loss: 9", "a": [{"loss": 8}], "b": {"loss": 7}, "loss": 1})", 1}};
  for (const auto& [line, value] : lines) {
    EXPECT_THAT(values_of(line + std::string("\r\n")), ElementsAre(value)) << line;
  }
  for (const char* line :
       {"loss=nan", "loss: -NaN", "loss=NaNQ", "loss: ****", R"({"loss": NaN})"}) {
    EXPECT_THAT(values_of(line), ElementsAre(::testing::IsNan())) << line;
  }
  for (const char* line :
       {"loss: information", "loss == 3", R"({"loss": null})", "loss=1\r      \r"}) {
    EXPECT_THAT(values_of(line), ElementsAre()) << line;
  }
}

TEST(Reader, RefusesANumberThatItMightMisread) {
  for (const char* text : {"0,5",
                           "1,234.5",
                           "1 234",
                           "1_000",
                           "1.2.3",
                           "9/10",
                           "9 / 10",
                           "1:30",
                           "15k",
                           "15m",
                           "0x1F",
                           "1.0-100",
                           "1e",
                           "2x10^3",
                           "1.#INF",
                           "2G",
                           "1'000",
                           "1\u2019000",
                           "1.5\u00b710^3",
                           "tensor([1., 2.])",
                           "1 day, 2:03:04",
                           "1 s 200 ms",
                           "1 million 200 thousand"}) {
    EXPECT_THAT(refusal(ErrorCode::failed, [&] { return values_of(std::string("loss=") + text); }),
                HasSubstr("no plain number"))
        << text;
    EXPECT_THAT(rows_of(std::string("other=") + text + " loss=1", {"loss"}),
                ElementsAre(Metrics{{"loss", 1}}))
        << text;
  }
}

TEST(Reader, AnIterationHasWhatWasPrintedSinceTheLast) {
  Reader reader({"val/loss"});
  reader.add(Stream::out, "rate=0.1\nval/lo");
  reader.add(Stream::err, "memory: 4\n");
  reader.add(Stream::out, "ss=2\n{\"val\": {\"loss\": 1}}\ntest=3\n");
  EXPECT_THAT(metrics_of(reader.take_rows()),
              ElementsAre(Metrics{{"rate", 0.1}, {"memory", 4}, {"val/loss", 2}},
                          Metrics{{"val/loss", 1}}));
  EXPECT_EQ(reader.trailing(), (Metrics{{"test", 3}}));
}

TEST(Reader, APatternGetsAllOfItsNumberOrAnError) {
  const Reading reading{"t", {{"t", "took ([0-9.,]+)"}}};
  EXPECT_THAT(values_of("t=9\ntook 1.5e-3\ntook 2.\n", reading), ElementsAre(1.5e-3, 2));
  refusal(ErrorCode::failed, [&] { return values_of("took 1,5", reading); });
  for (const auto& each : {std::pair("t = ([0-9.]+)", "t = 1,234.5"),
                           {"t=([0-9.E]+)", "t=1.5000+120"},
                           {"t.*?([0-9.]+)", "t is -12.75"},
                           {"t.*([0-9.]+)", "t is 12.75"}}) {
    refusal(ErrorCode::failed, [&] { return values_of(each.second, {"t", {{"t", each.first}}}); });
  }
  EXPECT_THAT(values_of("t 1.2, a\n(t 3); b\nt 4.,", {"t", {{"t", R"(t (\S+))"}}}),
              ElementsAre(1.2, 3, 4));
  refusal(ErrorCode::failed, [] { return values_of("t 1,234,", {"t", {{"t", R"(t (\S+))"}}}); });
  EXPECT_THAT(values_of("run -3,4", {"t", {{"t", "run -(\\d+),"}}}), ElementsAre(3));
  EXPECT_THAT(values_of("val.f1: 0.9", {"val.f1"}), ElementsAre(0.9));
  refusal(ErrorCode::invalid_argument, [] { return values_of("", {"t", {{"t", "no group"}}}); });
}

TEST(Reader, ConvertsToTheFirstUnit) {
  const std::vector<std::tuple<const char*, const char*, double>> pairs{
      {"1.3 s", "240.0 ms", 0.24},
      {"850ms", "1.2s", 1200},
      {"3 ms", "7\u00b5s", 0.007},
      {"12 us", "900 ns", 0.9},
      {"59 seconds", "2 minutes", 120},
      {"5s", "1m30.5s", 90.5},
      {"0m1.5s", "1h 2min 3s", 3723},
      {"1 MB", "512 KB", 0.5},
      {"1 GiB", "256MiB", 0.25},
      {"10 bytes", "1 kB", 1024},
      {"1 MB/s", "2 GB/s", 2048},
      {"900 Mbps", "1.5 Gbit/s", 1500},
      {"3it/s", "2.00s/it", 0.5},
      {"5 samples/sec", "120 samples/min", 2},
      {"900k/s", "1.2M/s", 1200},
      {"1 Mops/s", "500 k ops/s", 0.5},
      {"20ms/step", "1s/step", 1000},
      {"1 GFLOPS", "2 TFLOPS", 2000},
      {"900 MHz", "1 GHz", 1000},
      {"900", "1.5 K", 1500},
      {"900 thousand", "1.2 million", 1.2e6},
      {"900 thousand ops/s", "2 Billion ops/s", 2e9},
      {"1 min", "1 hour and 5 minutes", 65},
      {"1 day", "2 weeks", 14},
      {"1 ms", "0", 0},
      {"1 s, more", "2 ms \u00b1 1 ms", 0.002},
      {"1 min: 3", "2 max: 4", 2},
      {"1 min 0.5", "2", 2}};
  for (const auto& [first, second, value] : pairs) {
    const Values values = values_of(fmt::format("loss: {}\nloss: {}\n", first, second));
    ASSERT_EQ(values.size(), 2U) << first;
    EXPECT_DOUBLE_EQ(values[1], value) << first << ", " << second;
  }
  EXPECT_THAT(values_of("took 2 s\ntook 5ms\n", {"t", {{"t", "took (\\S+)"}}}),
              ElementsAre(2, 0.005));
  EXPECT_THAT(rows_of("t=1s loss=1\nt=5ms loss=1\nt=3MB loss=1", {"loss"}),
              ElementsAre(Contains(::testing::Pair("t", 1)), Contains(::testing::Pair("t", 0.005)),
                          SizeIs(1)));
  for (const char* output : {"loss: 2 [ms]\nloss: 500 [us]", "t (msec): loss=2\nt (usec): loss=500",
                             R"({"loss": 2, "loss_unit": "ms"})"
                             "\n"
                             R"({"loss": 500, "loss_unit": "us"})"}) {
    EXPECT_THAT(values_of(output), ElementsAre(2, 0.5)) << output;
  }
  EXPECT_THAT(doubt_about("loss: 1 s\nloss: 2 MB"),
              AllOf(HasSubstr("given in s"), HasSubstr("2 MB")));
}

TEST(Reader, KeepsTheNestingOfADocumentOnSeveralLines) {
  const std::string json =
      "start\n{\n \"test\": {\n  \"loss\": 8,\n  \"acc\": NaN\n },\n \"train\": {\n  \"loss\": 1\n "
      "}\n}\n";
  EXPECT_THAT(values_of(json, {"test/loss"}), ElementsAre(8));
  EXPECT_THAT(values_of(json, {"acc"}), ElementsAre(::testing::IsNan()));
  EXPECT_THAT(doubt_about(json),
              AllOf(HasSubstr("metric: test/loss"), HasSubstr("metric: train/loss")));
  EXPECT_THAT(values_of("Results: {'a': {'loss': 2, 'ok': True},\n 'b': {'loss': 3}}", {"b/loss"}),
              ElementsAre(3));
  EXPECT_THAT(values_of("[\n{\"epoch\": 1,\n\"loss\": 2},\n{\"epoch\": 2,\n\"loss\": 1}\n]"),
              ElementsAre(2, 1));
  const std::string runs =
      "{\"runs\": [\n{\"name\": \"mean\",\n\"loss\": 7\n},\n{\"name\": \"cv\",\n\"loss\": "
      "0.02\n}\n]}";
  EXPECT_THAT(doubt_about(runs), HasSubstr("metric: runs/0/loss"));
  EXPECT_THAT(values_of(runs, {"runs/0/loss"}), ElementsAre(7));
  EXPECT_THAT(values_of("{\n  \"loss\": 3,\nloss of signal\n"), ElementsAre(3));
  EXPECT_THAT(values_of("{\nloss=4\n"), ElementsAre(4));
  EXPECT_THAT(values_of("{\n\"t\": 4\n}\n", {"t", {{"t", "\"t\": (\\S+)"}}}), ElementsAre(4));
}

TEST(Reader, ManyNumberedNamesLeaveRoomForOthers) {
  std::string output;
  for (int layer = 0; layer < 3000; ++layer) output += fmt::format("layer{}=1\n", layer);
  const auto rows = rows_of(output + "f1=0.8\naccuracy=0.9 loss=1\n", {"loss"});
  EXPECT_EQ(rows.at(0).size(), 1003U);
  EXPECT_EQ(rows.at(0).at("accuracy"), 0.9);
}

TEST(Reader, RefusesANumberThatTheTerminalMayHaveCut) {
  const std::string line = std::string(terminal_columns - 9, '-') + " loss=0.9";
  EXPECT_THAT(doubt_about(line), HasSubstr("as wide as the terminal"));
  EXPECT_THAT(values_of(line + "87"), ElementsAre(0.987));
}

TEST(Reader, ALineThatIsTooLongIsNeverCutInsideANumber) {
  const std::string filler((1U << 20U) - 7, ' ');
  Reader reader({"loss"});
  reader.add(Stream::out, filler + "loss=123\nloss=4 " + filler + filler + "\nloss=5\n");
  EXPECT_THAT(metrics_of(reader.take_rows()),
              ElementsAre(Metrics{{"loss", 4}}, Metrics{{"loss", 5}}));
}

}  // namespace
}  // namespace tuned::program
