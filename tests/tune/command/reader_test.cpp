#include "tune/command/reader.hpp"

#include <cmath>

#include "tests/tune/checks.hpp"

namespace tuned::command {
namespace {

using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using testing::refusal;
using tune::Metrics;
using Values = std::vector<double>;

/// Byte by byte, as a stream may arrive.
std::vector<Metrics> rows_of(const std::string& output, const Reading& reading) {
  Reader reader(reading);
  for (const char byte : output) reader.add(Stream::out, {&byte, 1});
  reader.finish();
  return reader.take_rows();
}

Values values_of(const std::string& output, const Reading& reading = {"loss"}) {
  Values values;
  for (const Metrics& row : rows_of(output, reading)) values.push_back(row.at(reading.metric));
  return values;
}

std::string real(const char* name) { return testing::text_of(std::string(OUTPUTS) + name); }

TEST(Reader, ReadsWhatRealProgramsPrint) {
  EXPECT_THAT(values_of(real("svm-train.stdout"), {"Cross Validation Accuracy"}), ElementsAre(75));
  EXPECT_THAT(values_of(real("svm-train.stdout"), {"Accuracy"}), ElementsAre(75));
  EXPECT_THAT(values_of(real("xgboost.stderr"), {"valid-mlogloss"}),
              Pointwise(DoubleNear(1e-6), Values{0.756385, 0.755643, 0.749697, 0.751817}));
  EXPECT_THAT(values_of(real("python.stdout"), {"val loss"}), ElementsAre(1.0081, 0.5081, 0.3414));
  EXPECT_THAT(
      refusal(ErrorCode::failed, [] { return values_of(real("python.stdout")); }),
      AllOf(HasSubstr("holds \"loss\" twice"), HasSubstr("`parse`"), HasSubstr("Epoch 1/3")));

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
  for (const char* text :
       {"0,5",      "1,234.5", "1 234",      "1_000",         "1.2.3",
        "9/10",     "9 / 10",  "1:30",       "15k",           "12ms",
        "0x1F",     "1.0-100", "1e",         "2x10^3",        "1.#INF",
        "3\u00b5s", "1'000",   "1\u2019000", "1.5\u00b710^3", "tensor([1., 2.])"}) {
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
  EXPECT_THAT(reader.take_rows(),
              ElementsAre(Metrics{{"rate", 0.1}, {"memory", 4}, {"val/loss", 2}},
                          Metrics{{"val/loss", 1}}));
  EXPECT_EQ(reader.trailing(), (Metrics{{"test", 3}}));
}

TEST(Reader, APatternGetsAllOfItsNumberOrAnError) {
  const Reading reading{"t", {{"t", "took ([0-9.,]+)"}}};
  EXPECT_THAT(values_of("t=9\ntook 1.5e-3 s\ntook 2.\n", reading), ElementsAre(1.5e-3, 2));
  refusal(ErrorCode::failed, [&] { return values_of("took 1,5", reading); });
  for (const auto& each : {std::pair("t = ([0-9.]+)", "t = 1,234.5"),
                           {"t=([0-9.E]+)", "t=1.5000+120"},
                           {"t.*?([0-9.]+)", "t is -12.75"},
                           {"t.*([0-9.]+)", "t is 12.75"}}) {
    refusal(ErrorCode::failed, [&] { return values_of(each.second, {"t", {{"t", each.first}}}); });
  }
  EXPECT_THAT(values_of("run -3,4", {"t", {{"t", "run -(\\d+),"}}}), ElementsAre(3));
  EXPECT_THAT(values_of("val.f1: 0.9", {"val.f1"}), ElementsAre(0.9));
  refusal(ErrorCode::invalid_argument, [] { return values_of("", {"t", {{"t", "no group"}}}); });
}

TEST(Reader, ALineThatIsTooLongIsNeverCutInsideANumber) {
  const std::string filler((1U << 20U) - 7, ' ');
  Reader reader({"loss"});
  reader.add(Stream::out, filler + "loss=123\nloss=4 " + filler + filler + "\nloss=5\n");
  EXPECT_THAT(reader.take_rows(), ElementsAre(Metrics{{"loss", 4}}, Metrics{{"loss", 5}}));
}

}  // namespace
}  // namespace tuned::command
