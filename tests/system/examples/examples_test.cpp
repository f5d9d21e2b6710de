#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <regex>
#include <stdexcept>
#include <string>

#include "docs/examples/images.hpp"
#include "docs/examples/perceptron.hpp"
#include "tests/support/process.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {
namespace {

TEST(Examples, CounterAddsWhatItsTaskComputed) {
  const Finished counter = run({COUNTER});
  EXPECT_EQ(counter.status, 0) << counter.err;
  EXPECT_EQ(counter.out, "42\n");
}

TEST(Examples, PipelineAddsTheNumbersUpTo800) { EXPECT_EQ(run({PIPELINE}).out, "320400\n"); }

TEST(Examples, PoolCountsTheNumbersWithASeven) {
  const Finished pool = run({POOL}, {.env = {{"DETECTORS", "2"}}});
  EXPECT_EQ(pool.status, 0) << pool.err;
  EXPECT_EQ(pool.out, "19\n");
}

TEST(Examples, WordCountAgreesWithTheShellOnTheManualAndNamesAMissingFile) {
  const char* by_shell = R"(awk 1 *.md | tr -cs A-Za-z '\n' | tr A-Z a-z | grep . | sort | uniq -c |
                            sort -k1,1nr -k2 | awk 'NR <= 10 { print $1, $2 }')";
  const auto in_manual = [](const std::string& script) {
    return run({"sh", "-c", script}, {.env = {{"LC_ALL", "C"}}, .cwd = SOURCE_FOLDER "/docs"});
  };
  const Finished counted = in_manual("'" WORD_COUNT "' *.md");
  EXPECT_EQ(counted.status, 0) << counted.err;
  EXPECT_THAT(counted.out, ::testing::HasSubstr(" the\n"));
  EXPECT_EQ(counted.out, in_manual(by_shell).out);

  const Finished failed = in_manual("'" WORD_COUNT "' *.md missing.txt");
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.err, ::testing::ContainsRegex("cannot read .*missing.txt"));
}

TEST(Examples, SearchFindsAStepSizeThatConverges) {
  const TemporaryFolder folder;
  const Finished search = run({SEARCH}, {.cwd = folder.path()});
  ASSERT_EQ(search.status, 0) << search.err;
  ASSERT_THAT(search.out, ::testing::MatchesRegex("best rate [0-9.]+, loss [0-9.e-]+\n"));
  EXPECT_LT(std::stod(search.out.substr(search.out.rfind(' '))), 1e-4);
  EXPECT_TRUE(exists(folder / "tuned_results"));
}

TEST(Examples, AskAndTellFindsTheMinimum) { EXPECT_EQ(run({ASK_TELL}).out, "3\n"); }

/// Runs one of the scripts that tune another program, in a short search.
std::string output_of(const std::string& script, const std::string& trials) {
  const TemporaryFolder folder;
  const std::string path =
      std::filesystem::path(tuned_binary()).parent_path().native() + ":/usr/bin:/bin";
  Process example(
      {SOURCE_FOLDER "/docs/examples/" + script, folder.path(), "--num-samples", trials},
      {.env = {{"PATH", path}}});
  EXPECT_EQ(example.wait(3 * patience), 0) << example.err();
  std::cout << example.out();
  return example.out();
}

TEST(Examples, ATunedSvmBeatsItsDefaultsOnImagesThatItHasNotSeen) {
  const std::string output = output_of("svm/tune_svm.py", "14");
  ASSERT_THAT(output, ::testing::ContainsRegex("\ngain: [0-9.]+ points\n$"));
  EXPECT_GT(std::stod(output.substr(output.rfind("gain:") + 5)), 2);
}

// The gain is one of time, so it is shown and not judged.
TEST(Examples, ATunedCadicalIsConfirmedOnFormulasThatItHasNotSeen) {
  EXPECT_THAT(output_of("cadical/tune_cadical.py", "8"),
              ::testing::ContainsRegex(
                  "\nIn 20 fresh runs, .*\n(Its gain|No gain was shown).*\nbest: cadical "));
}

std::string text_of(const std::filesystem::path& name) {
  std::ifstream file(SOURCE_FOLDER / name);
  return {std::istreambuf_iterator<char>(file), {}};
}

TEST(Guarantees, NameOnlyTestsThatExist) {
  std::string sources;
  for (const auto& file : std::filesystem::recursive_directory_iterator(SOURCE_FOLDER "/tests")) {
    if (file.path().extension() == ".cpp") sources += text_of(file);
  }
  std::erase_if(sources, [](char letter) { return letter == ' ' || letter == '\n'; });
  const std::string page = text_of("docs/guarantees.md");
  const std::regex test(R"(`([A-Z]\w+)\.(\w+|\*)`)");
  int named = 0;
  for (std::sregex_iterator name(page.begin(), page.end(), test), end; name != end;
       ++name, ++named) {
    const std::string rest = name->str(2) == "*" ? "" : name->str(2) + ')';
    EXPECT_NE(sources.find('(' + name->str(1) + ',' + rest), std::string::npos) << name->str();
  }
  EXPECT_GT(named, 50);
}

TEST(Examples, TheDocsShowThemAsTheyAreBuilt) {
  for (const char* example : {"docs/examples/counter.cpp", "docs/examples/search.cpp"}) {
    EXPECT_THAT(text_of("README.md"), ::testing::HasSubstr("```cpp\n" + text_of(example) + "```"));
  }
  for (const auto& [page, example] : {std::pair("README.md", "svm/search.yaml"),
                                      std::pair("docs/programs.md", "cadical/search.yaml"),
                                      std::pair("docs/searchers.md", "ask_tell.cpp")}) {
    EXPECT_THAT(text_of(page),
                ::testing::HasSubstr(text_of(std::string("docs/examples/") + example) + "```"));
  }
  EXPECT_THAT(text_of("docs/actors.md"), ::testing::HasSubstr(text_of("docs/examples/pool.cpp")));
}

TEST(Perceptron, LearnsToClassifyImagesThatItHasNotSeen) {
  const ImageFiles files = read_fashion_mnist("train");
  ASSERT_EQ(files.view().size(), 60'000U);
  const Images unseen = files.view().last(2000);

  Perceptron model({.width = 64, .learning_rate = 3e-3, .dropout = 0.1, .epochs = 2});
  EXPECT_LT(model.accuracy(unseen), 0.3);
  for (int epoch = 0; epoch < 2; ++epoch) model.train_epoch(files.view().first(10'000));
  EXPECT_GT(model.accuracy(unseen), 0.8);
}

TEST(Perceptron, GoesOnFromACheckpointAsIfItHadNeverStopped) {
  const TemporaryFolder folder;
  const ImageFiles files = read_fashion_mnist("train");
  const Images training = files.view().first(1000);
  const PerceptronSettings settings{.width = 32, .dropout = 0.1, .epochs = 2};

  Perceptron original(settings);
  original.train_epoch(training);
  original.save(folder / "model");
  Perceptron restored(settings);
  restored.load(folder / "model");
  original.train_epoch(training);
  restored.train_epoch(training);

  EXPECT_EQ(restored.accuracy(files.view()), original.accuracy(files.view()));
  EXPECT_THROW(Perceptron({.width = 16}).load(folder / "model"), std::runtime_error);
}

}  // namespace
}  // namespace tuned::testing
