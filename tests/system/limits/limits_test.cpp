// Each limit, in a process that the kernel stops where it takes much memory or CPU time.
#include <fmt/format.h>

#include "tests/support/process.hpp"
#include "tests/support/sanitizers.hpp"
#include "tests/support/temporary_folder.hpp"
#include "tests/tune/checks.hpp"

namespace tuned::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using Settings = std::map<std::string, std::string>;

constexpr std::size_t mib = std::size_t{1} << 20U;

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  for (; times > 0; --times) all += text;
  return all;
}

/// `pattern` for each number from 1 to `count`: {0} is that, and {1} the next.
std::string numbered(const char* pattern, int count) {
  std::string all;
  for (int at = 1; at <= count; ++at) all += fmt::format(fmt::runtime(pattern), at, at + 1);
  return all;
}

class Limits : public ::testing::Test {
 protected:
  /// The caps hold for each of its processes. Sanitizers need more of both, so they get none.
  Finished capped(std::vector<std::string> argv, const Settings& settings) {
    if (!is_sanitized) {
      argv.insert(argv.begin(), {"prlimit", "--cpu=10", fmt::format("--data={}", memory_bytes)});
    }
    Process process(argv, {.env = settings, .cwd = folder.path()});
    return {process.wait(3 * patience), process.out(), process.err()};
  }

  std::string large_job(const char* what, std::size_t size, const Settings& settings = {}) {
    const Finished job = capped({LARGE_JOB, what, std::to_string(size)}, settings);
    EXPECT_EQ(job.status, 0) << job.err;
    return job.out;
  }

  /// Gives "STATUS: " and its error output.
  std::string tuned_run(const std::string& search, const Settings& settings = {},
                        const char* flag = "--dry-run") {
    if (!search.empty()) write_text(folder / "search.yaml", search);
    const Finished done = capped({tuned_binary(), "run", "search.yaml", flag}, settings);
    out = done.out;
    return fmt::format("{}: {}", done.status, done.err);
  }

  static auto is_refused_by(const char* setting) {
    return AllOf(StartsWith("2: "), HasSubstr(setting));
  }
  static auto is_over(const char* words, const char* setting) {
    return AllOf(StartsWith("limit: "), HasSubstr(words), HasSubstr(setting));
  }

  TemporaryFolder folder;
  std::size_t memory_bytes = 512 * mib;
  std::string out;
};

TEST_F(Limits, TheCapStopsAJobThatTakesMore) {
  if (is_sanitized) GTEST_SKIP() << "AddressSanitizer cannot start under a cap on memory";
  EXPECT_THAT(capped({LARGE_JOB, "arguments", std::to_string(memory_bytes)}, {}).err,
              HasSubstr("bad_alloc"));
}

TEST_F(Limits, SizeOfASearchFile) {
  const std::string whole = "command: p\n#" + std::string(4 * mib - 12, 'x');
  EXPECT_THAT(tuned_run(whole), StartsWith("0: "));
  EXPECT_THAT(tuned_run(whole + 'x'), is_refused_by("4 MiB. Set TUNED_MAX_FILE_MIB"));
  EXPECT_THAT(tuned_run("", {{"TUNED_MAX_FILE_MIB", "5"}}), StartsWith("0: "));
  std::filesystem::resize_file(folder / "search.yaml", 100'000 * mib);
  EXPECT_THAT(tuned_run(""), is_refused_by("TUNED_MAX_FILE_MIB"));
  EXPECT_THAT(tuned_run("command: [&a " + std::string(mib, 'x') + repeated(", *a", 9000) + "]"),
              is_refused_by("TUNED_MAX_FILE_MIB"));
}

TEST_F(Limits, LevelsOfASearchFile) {
  const auto nested = [](std::size_t levels) {
    return "command: p\nname: " + std::string(levels - 1, '[') + std::string(levels - 1, ']');
  };
  const auto is_parsed = HasSubstr("name: needs one value");
  EXPECT_THAT(tuned_run(nested(64)), is_parsed);
  EXPECT_THAT(tuned_run(nested(65)), is_refused_by("64 levels. Set TUNED_MAX_FILE_LEVELS"));
  EXPECT_THAT(tuned_run("", {{"TUNED_MAX_FILE_LEVELS", "65"}}), is_parsed);
  for (const std::string& deep :
       {nested(mib), std::string(4 * mib, '['), repeated("- ", 2 * mib), repeated("{a: ", mib),
        "- &a1 x\n" + numbered("- &a{1} [*a{0}]\n", 100)}) {
    EXPECT_THAT(tuned_run(deep), is_refused_by("TUNED_MAX_FILE_LEVELS")) << deep.substr(0, 20);
  }
}

TEST_F(Limits, ValuesOfASearchFile) {
  const auto refused = is_refused_by(
      "1000000 values once its aliases are expanded. Set "
      "TUNED_MAX_FILE_VALUES");
  EXPECT_THAT(tuned_run("- &a1 x\n" + numbered("- &a{1} [*a{0}, *a{0}, *a{0}]\n", 50)), refused);
  EXPECT_THAT(tuned_run("- &a [" + repeated("x,", 999) + "]\n" + repeated("- *a\n", 999)), refused);
  EXPECT_THAT(tuned_run("", {{"TUNED_MAX_FILE_VALUES", "1000001"}}),
              HasSubstr("a search file has keys and values"));
}

TEST_F(Limits, Parameters) {
  EXPECT_EQ(large_job("parameters", 10'000), "done");
  EXPECT_THAT(large_job("parameters", 10'001), is_over("is 10000", "TUNED_MAX_PARAMETERS"));
  EXPECT_EQ(large_job("parameters", 10'001, {{"TUNED_MAX_PARAMETERS", "10001"}}), "done");
  EXPECT_THAT(tuned_run("command: p\nspace:\n" + numbered("  p{0}: 1\n", 10'001)),
              is_refused_by("TUNED_MAX_PARAMETERS"));
}

TEST_F(Limits, Trials) {
  EXPECT_EQ(large_job("trials", 10'000'000), "done");
  EXPECT_THAT(large_job("trials", 10'000'001), is_over("10000000 trials", "TUNED_MAX_TRIALS"));
  EXPECT_EQ(large_job("trials", 10'000'001, {{"TUNED_MAX_TRIALS", "10000001"}}), "done");
  EXPECT_THAT(tuned_run("command: p\nspace:\n" + numbered("  p{0}: {{grid: [1, 2]}}\n", 200)),
              is_refused_by("TUNED_MAX_TRIALS"));
}

TEST_F(Limits, ArgumentsOfACall) {
  const char* what = "arguments";
  memory_bytes = 512 * mib;
  const Settings low{{"TUNED_MAX_CALL_MIB", "2"}};
  EXPECT_EQ(large_job(what, 2 * mib - 100, low), "done");
  EXPECT_THAT(large_job(what, 2 * mib + 1, low), is_over("up to 2 MiB", "TUNED_MAX_CALL_MIB"));
  memory_bytes = 1536 * mib;  // The value, and what it is written into.
  EXPECT_THAT(large_job(what, 256 * mib + 1), is_over("up to 256 MiB", "TUNED_MAX_CALL_MIB"));
}

TEST_F(Limits, AResultHasNone) {
  memory_bytes = 1536 * mib;
  EXPECT_EQ(large_job("result", 280 * mib, {{"TUNED_MAX_CALL_MIB", "2"}}), "done");
}

TEST_F(Limits, ACallMayBeLargerWhereTheSettingSaysSo) {
  memory_bytes = 2048 * mib;
  EXPECT_EQ(large_job("arguments", 280 * mib, {{"TUNED_MAX_CALL_MIB", "300"}}), "done");
}

TEST_F(Limits, ShippedFiles) {
  write_text(folder / "dump.bin", "");
  std::filesystem::resize_file(folder / "dump.bin", 8193 * mib);
  EXPECT_THAT(tuned_run("command: p", {}, "--json"),
              AllOf(is_refused_by("TUNED_MAX_SHIPPED_GIB"), HasSubstr("dump.bin (8")));
  std::filesystem::resize_file(folder / "dump.bin", 2 * mib);
  EXPECT_THAT(tuned_run("", {{"TUNED_MAX_SHIPPED_GIB", "0.001"}}, "--json"),
              is_refused_by("TUNED_MAX_SHIPPED_GIB"));
}

TEST_F(Limits, LineThatIsSearchedForMetrics) {
  const std::string search = R"sh(
command: [sh, -c, "head -c 3000000 /dev/zero | tr '\\0' ' '; echo loss=0.25"]
storage: results
)sh";
  EXPECT_THAT(tuned_run(search + "name: cut", {}, "--json"), StartsWith("1: "));
  EXPECT_THAT(out, AllOf(HasSubstr("the first 1 MiB"), HasSubstr("TUNED_MAX_LINE_MIB")));
  EXPECT_EQ(file_size(folder / "results/cut/trials/000000/stdout.log"), 3'000'010U);
  EXPECT_THAT(tuned_run(search, {{"TUNED_MAX_LINE_MIB", "3"}}, "--json"), StartsWith("0: "));
}

TEST_F(Limits, ASettingThatMakesNoSenseIsRefusedByItsName) {
  for (const char* setting :
       {"TUNED_MAX_FILE_MIB", "TUNED_MAX_FILE_LEVELS", "TUNED_MAX_FILE_VALUES", "TUNED_MAX_TRIALS",
        "TUNED_MAX_PARAMETERS", "TUNED_MAX_LINE_MIB", "TUNED_MAX_CALL_MIB",
        "TUNED_MAX_BACKLOG_MIB"}) {
    for (const char* value : {"0", "2M", "99999999999"}) {
      EXPECT_THAT(tuned_run("command: p", {{setting, value}}, "--json"),
                  HasSubstr(std::string(setting) + " must be a whole number from 1 to"));
    }
  }
}

// Each of these takes minutes where the work grows with the square of the size.

TEST_F(Limits, ALongChoiceFitsTheCaps) {
  EXPECT_THAT(
      tuned_run("command: p\nspace:\n  a:\n    choice:\n" + numbered("    - {0}\n", 100'000)),
      StartsWith("0: "));
}

TEST_F(Limits, ALongChainOfConditionsFitsTheCaps) {
  const std::string chain = numbered("  p{0}: {{choice: [1, 2], when: {{p{1}: 1}}}}\n", 9'999);
  EXPECT_THAT(tuned_run("command: p\nspace:\n" + chain + "  p10000: {choice: [1, 2]}"),
              StartsWith("0: "));
}

TEST_F(Limits, CrowdedLinesFitTheCaps) {
  const std::string long_key = "{\"" + std::string(mib / 2, 'k') + "\": {";
  write_text(folder / "lines", repeated("a=1x,", mib / 5) + '\n' +                            //
                                   long_key + repeated("\"a\":1,", 80'000) + "\"b\":1}}\n" +  //
                                   '{' + numbered("\"{0}\":{{}},", 80'000) + "\"loss\":1}\n");
  EXPECT_THAT(tuned_run("command: cat lines", {}, "--json"), StartsWith("0: "));
}

}  // namespace
}  // namespace tuned::testing
