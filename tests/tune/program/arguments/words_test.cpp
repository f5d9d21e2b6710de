#include <random>

#include "runtime/base/shell_words.hpp"
#include "tests/tune/checks.hpp"
#include "tune/program/arguments/placeholders.hpp"
#include "tune/storage/files/path_patterns.hpp"

namespace tuned::program {
namespace {

using ::testing::ElementsAre;

TEST(Words, AreSplitAsAShellWould) {
  EXPECT_THAT(split_words(R"(a  "b \"c\" \d"'$e'\ f '' g#h \
      i # rest)"),
              ElementsAre("a", R"(b "c" \d$e f)", "", "g#h", "i"));
  for (const char* line : {"a | b", "a >out", "a && b", "a; b", "a $(b)", "a 'b", "a\nb"}) {
    testing::refusal(ErrorCode::invalid_argument, [&] { return split_words(line); });
  }
}

TEST(Words, ComeBackFromTheirQuotedLine) {
  std::mt19937 random(1);  // NOLINT(cert-msc*): the same cases in every run.
  for (int round = 0; round < 500; ++round) {
    Words words(1 + random() % 3);
    for (std::string& word : words) {
      for (auto left = random() % 5; left > 0; --left) word += "a '\"\\\n#$|;("[random() % 11];
    }
    ASSERT_EQ(split_words(quoted_line(words)), words) << quoted_line(words);
  }
}

TEST(Filling, PutsEachValueInAsItWasWrittenAndLeavesOtherBracesAlone) {
  const Spellings spellings{{"x", {}},
                            {"n", {}},
                            {"t", {}},
                            {"idle", {}},
                            {"e", {{{1e3, {"1e3"}}}}},
                            {"two", {{{"a b", {"a", "b"}}}}},
                            {"none", {{{"", {}}}}}};
  const Filling filling(
      spellings,
      {{"x", 1.5e-7}, {"n", 3}, {"t", "{n}; rm *"}, {"e", 1e3}, {"two", "a b"}, {"none", ""}},
      {{"seed", "4"}});
  EXPECT_THAT(filling.fill({"{x}", "-n={n}", "{t}", "{e}", "{two}", "{none}", "[{two}]", "{seed}"}),
              ElementsAre("0.00000015", "-n=3", "{n}; rm *", "1e3", "a", "b", "[a b]", "4"));
  EXPECT_THAT(
      filling.fill(
          {"{{n}}", "${n}", "{}", "{a,b}", "{1..3}", R"({"k":{n}})", "{", "{{", "{{n}", "$"}),
      ElementsAre("{n}", "${n}", "{}", "{a,b}", "{1..3}", R"({"k":3})", "{", "{{", "{3", "$"));
  EXPECT_THAT(filling.fill({"p", "-d", "{idle}", "--d={idle}", "file", "{idle}", "--", "{idle}"}),
              ElementsAre("p", "file", "--"));
  EXPECT_EQ(filling.fill_lines("a={n}\r\nb={idle}\nc"), "a=3\r\nc");
  EXPECT_EQ(plain_text(1e22), "10000000000000000000000.0");
}

TEST(PathPatterns, MatchAsInAnIgnoreFile) {
  using tune::detail::matches_path;
  EXPECT_TRUE(matches_path({"*.log"}, "a/b.log", false));
  EXPECT_TRUE(matches_path({"old/"}, "a/old/b", false));
  EXPECT_FALSE(matches_path({"old/"}, "a/old", false));
  EXPECT_TRUE(matches_path({"./a/*"}, "a/b/c", false));
  EXPECT_FALSE(matches_path({"b/c"}, "a/b/c", false));
  EXPECT_TRUE(matches_path({"a/**/d"}, "a/b/c/d", false));
  EXPECT_FALSE(matches_path({""}, "a", false));
}

}  // namespace
}  // namespace tuned::program
