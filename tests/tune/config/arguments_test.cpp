// What a search file makes of its command and templates, and what it refuses.
#include "runtime/base/shell_words.hpp"
#include "tests/support/temporary_folder.hpp"
#include "tests/tune/checks.hpp"
#include "tune/config/search_file.hpp"
#include "tune/program/arguments/placeholders.hpp"

namespace tuned::config {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Pairs = std::vector<std::pair<std::string, std::string>>;

constexpr const char* conditional_space = R"(
space:
  k: {choice: [1, 2, 3]}
  r: {uniform: [0, 1]}
  d: {uniform_int: [2, 5], when: {k: [2, 3]}}
  e: {uniform_int: [2, 5], when: {k: {min: 2}}}
  f: {uniform_int: [2, 5], when: {k: 3}}
  g: {uniform_int: [2, 5], when: {d: 2}}
  one: {fixed: 7, when: {k: 1}}
  low: {fixed: 1, when: {r: {above: 0.5}}}
  high: {fixed: 1, when: {r: {above: 0.7}}}
  flags: {choice: [[--fast], []], when: {k: 2}}
  sizes: {choice: [[8, 8], [16]], when: {k: 2}}
  switch: {choice: [--a, --b], when: {k: 2}}
  none: {uniform_int: [2, 5], when: {k: 2}, otherwise: []}
)";

class Arguments : public ::testing::Test {
 protected:
  Search read(const std::string& text) {
    testing::write_text(folder / "s.yaml", text);
    return read_search(folder / "s.yaml");
  }

  std::string fault(const std::string& text) {
    return testing::refusal(ErrorCode::invalid_argument, [&] { return read(text); });
  }

  std::string line_of(const std::string& text, const tune::Params& params) {
    const Search search = read(text);
    return quoted_line(
        program::Filling(search.spec.spellings, params, {{"seed", "1"}}).fill(search.spec.words));
  }

  testing::TemporaryFolder folder;
};

TEST_F(Arguments, AnAbsentParameterTakesOnlyItsOwnWithIt) {
  const tune::Params params{{"k", 1}, {"r", 0.5}, {"one", 7}, {"none", ""}};
  for (const auto& [words, left] : Pairs{{"-d {d} -k {k} data", "-k 1 data"},
                                         {"-d {d} data {k}", "data 1"},
                                         {"-d {d} {seed}", "1"},
                                         {"-v --d={d} -Dx:y={d} d={d} {k}", "-v 1"},
                                         {"--amp {flags} -k {k}", "--amp -k 1"},
                                         {"--amp {none} {k}", "--amp 1"},
                                         {"-d {d} {flags} x", "x"},
                                         {"--range -1 {d}", "--range -1"},
                                         {"--pair {d} {e} -x", "-x"},
                                         {"--layers {k} {d} {f} -x", "--layers 1 -x"},
                                         {"--layers {d} {g} -x", "-x"},
                                         {"--cuts {low} {high} -x", "-x"},
                                         {"--pair={d},{e} x", "x"},
                                         {"{d} {one}", "7"},
                                         {"{sizes} {switch} {k}", "1"},
                                         {"-d {d} {args}", "--k=1 --one=7 --r=0.5"}}) {
    EXPECT_EQ(line_of("command: p " + words + conditional_space, params), "p " + left) << words;
  }
}

TEST_F(Arguments, AreRefusedWhereItIsUnclearWhatBelongsToAnAbsentParameter) {
  for (const char* words :
       {"--set k={k},d={d}", "--set=d={d},f={f}", "--set=x=1,d={d}", "--x264=a=1:d={d}",
        "--out={seed}-{d}", "'run fast {d}'", "--set d={d} data", "--size {d} {k}",
        "--size {f} {d}", "--size {d} {e} {k}px", "--size {d} {one}", "--cuts {high} {low}",
        "--layers {sizes}", "--amp {switch}", "--{k} {d}", "{d} {k}"}) {
    for (const std::string key : {"command: p ", "command: p\nresume_args: p ",
                                  "command: p\nafter_sync: p {trial_id} -- "}) {
      const std::string text = key + words + conditional_space;
      if (text.find("after_sync") != std::string::npos && text.find("{seed}") != std::string::npos)
        continue;
      EXPECT_THAT(fault(text), AllOf(HasSubstr("does not apply"), HasSubstr("`otherwise`")))
          << text;
    }
  }
}

TEST_F(Arguments, ATemplatesLineIsLeftOutOnlyWhereItIsTheAbsentParametersOwn) {
  const std::string search = std::string("command: p\ntemplates: t") + conditional_space;
  for (const char* line :
       {"d: {d}  # from 2, by default: 3", R"(  "d": {d},)", "int d = {d}; // k={k}",
        "d: int = {d}", "#define D {d}", "<d>{d}</d>", R"(<svm d="{d}"/>)", "  --d {d} \\",
        "pair: [{d}, {e}]", "svm: {d: {d}, e: {e}}", "# k={k}, d={d}"}) {
    testing::write_text(folder / "t", line);
    EXPECT_NO_THROW(read(search)) << line;
  }
  for (const char* line :
       {"svm: {k: {k}, d: {d}}", "svm: {c: 1, d: {d}}", "{d} {f}", "train --c 1 --d {d}",
        R"(<svm c="1" d="{d}"/>)", "c=1; d={d}", "1.0 2.0 {d}"}) {
    testing::write_text(folder / "t", std::string("\n") + line);
    EXPECT_THAT(fault(search), AllOf(HasSubstr("t:2: where "), HasSubstr("`otherwise`"))) << line;
  }
}

TEST_F(Arguments, AreNotMisreadAsAnEditorOrAWebPageLeavesThem) {
  EXPECT_THAT(fault("command: p -k\u00a01"), HasSubstr("a no-break space follows \"-k\""));
  EXPECT_EQ(line_of("command: p 'a\u00a0b'", {}), "p 'a\u00a0b'");
  EXPECT_THAT(fault("command:\u00a0p\nseed: 1"), HasSubstr("no-break space"));
  EXPECT_THAT(fault("```yaml\ncommand: p\n```"), HasSubstr("1 | ```yaml"));

  const std::string text = std::string("command: p\ntemplates: t") + conditional_space;
  testing::write_text(folder / "t", std::string("\xFF\xFE{\0k\0}\0", 8));
  EXPECT_THAT(fault(text), HasSubstr("t:1: this template is UTF-16"));
  const std::string lines = "k: {k}\rd: {d}\rd: {d}\r\nn: 1\r";
  testing::write_text(folder / "t", lines);
  const Search search = read(text);
  EXPECT_EQ(program::Filling(search.spec.spellings, {{"k", 1}}, {}).fill_lines(lines),
            "k: 1\rn: 1\r");
}

TEST_F(Arguments, ARealKeepsItsPointUnlessAllOfItsDomainIsWhole) {
  for (const auto& [domain, word] : Pairs{{"uniform: [0, 2]", "2.0"},
                                          {"uniform: [1, 2], step: 0.5", "2.0"},
                                          {"loguniform: [0.5, 8]", "2.0"},
                                          {"uniform: [0, 8], step: 2", "2"},
                                          {"normal: [0, 3], step: 1", "2"},
                                          {"uniform: [2, 2]", "2"},
                                          {"choice: [0.5, 2.]", "2."}}) {
    EXPECT_EQ(line_of("command: p {x}\nspace: {x: {" + domain + "}}", {{"x", 2.0}}), "p " + word);
  }
}

TEST_F(Arguments, ArgsStandsForAllUnlessAParameterHasThatName) {
  const std::string space = "\nspace: {a.b: 007, on: {choice: [True]}, l: {fixed: [8, 8]}}";
  const tune::Params params{{"a.b", "007"}, {"on", true}, {"l", "8 8"}};
  EXPECT_EQ(line_of("command: [p, {args}]" + space, params), "p --a.b=007 '--l=8 8' --on=True");
  EXPECT_EQ(line_of("command: p {args}\nspace: {args: 1, x: 2}", {{"args", 1}, {"x", 2}}), "p 1");
  EXPECT_EQ(line_of("command: p {args} {{args}}", {}), "p '{args}'");
  EXPECT_THAT(fault("command:\n- ${env}\n- python\n- ${program}\n- ${args}"),
              HasSubstr("Write {args}"));
  EXPECT_NO_THROW(read("command: [sh, -c, 'args=1; p ${args}']"));
}

TEST_F(Arguments, AParameterThatNothingSeemsToReadIsNamed) {
  const std::string space =
      "\nspace: {x: {uniform: [0, 1]}, y: {choice: [1, 2]}, z: 1, w: {fixed: 1, when: {v: 1}}, "
      "v: {grid: [1, 2]}}";
  EXPECT_THAT(read("command: p {x} ${y}" + space).warnings,
              ElementsAre(HasSubstr("nor a template has {y}. ")));
  EXPECT_THAT(read("command: p {args}" + space).warnings, IsEmpty());
  testing::write_text(folder / "p.py", "json.load(open('params.json'))");
  EXPECT_THAT(read("command: p" + space).warnings, IsEmpty());
}

TEST_F(Arguments, ACommandMayChooseDevicesOnlyWhereItsTrialIsGivenNone) {
  const std::string gpus = "\nresources: {gpus: 0.5}";
  for (const std::string command :
       {"CUDA_VISIBLE_DEVICES=0 p", "env A=1 CUDA_VISIBLE_DEVICES={seed} p",
        "sh -c 'export CUDA_VISIBLE_DEVICES=\"1\"; p'"}) {
    const std::string text = "command: " + command;
    EXPECT_THAT(fault(text + gpus), HasSubstr(":1: command: this sets CUDA_"));
    EXPECT_TRUE(read(text).settles_gpus);
  }
  EXPECT_NO_THROW(read("command: sh -c 'p -e CUDA_VISIBLE_DEVICES=$CUDA_VISIBLE_DEVICES'" + gpus));
}

}  // namespace
}  // namespace tuned::config
