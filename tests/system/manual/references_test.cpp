// The manual against the product.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>
#include <regex>
#include <set>

#include "tests/support/process.hpp"
#include "tests/system/manual/blocks.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

/// The first group of each match.
std::vector<std::string> matches(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

std::string all_text_in(const fs::path& folder) {
  std::string text;
  for (const auto& file : fs::recursive_directory_iterator(SOURCE_FOLDER / folder)) {
    if (file.is_regular_file()) text += source_text(file);
  }
  return text;
}

std::set<std::string> anchors_of(const fs::path& page) {
  std::set<std::string> anchors;
  for (std::string heading : matches(source_text(page), "\n#+ (.*)")) {
    std::erase_if(heading, [](char c) { return std::ispunct(c) != 0 && c != '-' && c != '_'; });
    for (char& c : heading) c = c == ' ' ? '-' : static_cast<char>(std::tolower(c));
    anchors.insert(heading);
  }
  return anchors;
}

TEST(Manual, TheCommandsPageIsWhatTheProgramPrints) {
  EXPECT_EQ(source_text("docs/commands.md"), run({tuned_binary(), "reference"}).out)
      << "Run: build/dev/bin/tuned reference > docs/commands.md";
}

TEST(Manual, EachCommandsHelpHasAnExampleWithItsOwnFlags) {
  const auto commands = matches(source_text("docs/commands.md"), "\n## tuned (.*)");
  EXPECT_GT(commands.size(), 20U);
  const auto tuned = [](const std::string& words) {
    return run({"sh", "-c", "exec \"$0\" " + words, tuned_binary()});
  };
  for (const std::string& command : commands) {
    const std::string help = tuned(command + " --help").out;
    const auto examples = matches(help, "Example:\n  tuned (" + command + ".*)");
    ASSERT_EQ(examples.size(), 1U) << help;
    for (const std::string& flag : matches(examples.front(), "^[^>]*? (--[a-z-]+)")) {
      if (command != "slurm") EXPECT_THAT(help.substr(0, help.find("Example:")), HasSubstr(flag));
    }
  }
}

TEST(Manual, TheApiPageNamesEachPublicHeadersTypes) {
  const std::string page = source_text("docs/api.md");
  int count = 0;
  for (const char* folder : {"runtime/include/tuned", "tune/include/tuned/tune"}) {
    for (const auto& header : fs::directory_iterator(fs::path(SOURCE_FOLDER) / folder)) {
      if (!header.is_regular_file()) continue;
      std::string text = source_text(header);
      const std::string closing = "}  // namespace detail";
      for (std::size_t at = 0; (at = text.find("namespace detail {")) != std::string::npos;) {
        text.erase(at, text.find(closing, at) + closing.size() - at);
      }
      for (const auto& type :
           matches(text, R"(\n(?:class|struct|enum class) (\w+)(?: : .*)? \{)")) {
        ++count;
        EXPECT_THAT(page, ::testing::ContainsRegex("[`:( ]" + type + "[`<(){ :]")) << header;
      }
    }
  }
  EXPECT_GT(count, 40);
}

TEST(Manual, EachLinkLeadsSomewhereAndTheReadmeHasEachPage) {
  for (const std::string& page : pages()) {
    if (page != "README.md") EXPECT_THAT(source_text("README.md"), HasSubstr('(' + page));
    for (const std::string& link : matches(source_text(page), R"([^\[]\]\(([^): ]+)\))")) {
      const std::size_t hash = link.find('#');
      const fs::path target =
          hash == 0 ? fs::path(page) : fs::path(page).parent_path() / link.substr(0, hash);
      EXPECT_TRUE(exists(SOURCE_FOLDER / target)) << page << ": " << link;
      if (hash == std::string::npos) continue;
      EXPECT_TRUE(anchors_of(target).contains(link.substr(hash + 1))) << page << ": " << link;
    }
  }
}

/// The C++ files of each folder of the source, less the public headers.
std::map<std::string, std::vector<fs::path>> source_folders() {
  std::map<std::string, std::vector<fs::path>> folders;
  for (const char* layer : {"net", "runtime", "tune"}) {
    for (const fs::path& file : fs::recursive_directory_iterator(fs::path(SOURCE_FOLDER) / layer)) {
      const std::string folder = file.parent_path().lexically_relative(SOURCE_FOLDER);
      const bool is_cpp = file.extension() == ".cpp" || file.extension() == ".hpp";
      if (is_cpp && folder.find("/include") == std::string::npos) folders[folder].push_back(file);
    }
  }
  return folders;
}

TEST(Manual, EachFolderIncludesOnlyThoseBeforeItInTheArchitecturesOrder) {
  const std::string page = source_text("docs/architecture.md");
  const std::vector<std::string> order =
      matches(matches(page, "only those before it:([^.]*)").at(0), "`([a-z/]+)`");
  const auto folders = source_folders();
  EXPECT_EQ(order.size(), folders.size());
  for (const auto& [folder, files] : folders) {
    const auto place = std::ranges::find(order, folder);
    ASSERT_NE(place, order.end()) << folder;
    for (const fs::path& file : files) {
      for (const std::string& used :
           matches(source_text(file), R"(#include "([a-z/]+)/\w+\.[hp])")) {
        EXPECT_LE(std::ranges::find(order, used), place) << file << " includes " << used;
      }
    }
  }
}

// The includes of the interface and of runtime/base count too, so that neither opens the way to the
// runtime's internals.
TEST(Manual, TheTunerUsesTheRuntimeOnlyThroughItsInterface) {
  const std::string plumbing = R"(net/\w+\.hpp|runtime/(base|extension)/.*)";
  const std::string shared =
      R"(|runtime/actor/(actor_thread|proxy)\.hpp|runtime/proto/(convert\.hpp|base\.pb\.h)|tune/.*)";
  const std::map<std::string, std::string> also{{"tune/config", "|runtime/config/.*"},
                                                {"tune/web/dashboard", "|runtime/cli/.*"},
                                                {"tune/cli", "|runtime/cli/.*"}};
  for (const auto& [folder, files] : source_folders()) {
    const bool is_tuner = folder.starts_with("tune");
    if (!is_tuner && !folder.starts_with("runtime/base") && folder != "runtime/extension") continue;
    std::string pattern = is_tuner ? plumbing + shared : plumbing;
    if (also.contains(folder)) pattern += also.at(folder);
    const std::regex allowed(pattern);
    for (const fs::path& file : files) {
      for (const std::string& used : matches(source_text(file), R"re(#include "(.*)")re")) {
        EXPECT_TRUE(std::regex_match(used, allowed)) << file << " includes " << used;
      }
    }
  }
}

TEST(Manual, NoFolderOfTheSourceIsCrowded) {
  for (const auto& [folder, files] : source_folders()) EXPECT_LE(files.size(), 32U) << folder;
}

// Those in sh are run by shell_test.cpp, and those in text and console are output.
TEST(Manual, EachBlockIsAnExampleFileOrIsTakenFromItsPageByATest) {
  const std::set<std::string> elsewhere{"", "text", "console", "sh"};
  const std::string examples = all_text_in("docs/examples");
  const std::string tests =
      all_text_in("tests/system/manual") + all_text_in("tests/system/package");
  for (const std::string& page : pages()) {
    for (const auto& [language, number, text] : blocks_of(page)) {
      const std::string taking =
          language == "cpp" ? fmt::format("{}_{}.inc", fs::path(page).stem().native(), number)
                            : fmt::format(R"(block("{}", "{}", {}))", page, language, number);
      EXPECT_TRUE(elsewhere.contains(language) || examples.find(text) != std::string::npos ||
                  tests.find(taking) != std::string::npos)
          << page << ":\n"
          << text;
    }
  }
}

}  // namespace
}  // namespace tuned::testing
