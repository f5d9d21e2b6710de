#pragma once

#include <nlohmann/json.hpp>

#include "tests/support/process.hpp"
#include "tests/support/temporary_folder.hpp"
#include "tests/tune/checks.hpp"

namespace tuned::testing {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Runs `tuned run` on a search file, from another folder.
class CommandTest : public ::testing::Test {
 protected:
  Finished tuned_run(const std::string& search, std::vector<std::string> flags = {}) {
    write_text(dir / "search.yaml", search);
    flags.insert(flags.begin(), {tuned_binary(), "run", dir / "search.yaml"});
    return run(flags, {.env = {{"MARKS", folder.path()}}, .cwd = folder.path()});
  }

  /// Of a search whose command is `sh run.sh` and then `words`.
  Json trials_of(const std::string& script, const std::string& words, const std::string& rest,
                 std::vector<std::string> flags = {}) {
    write_text(dir / "run.sh", script);
    flags.emplace_back("--json");
    last = tuned_run("command: sh run.sh " + words + '\n' + rest, flags);
    const Json all = Json::parse(last.out, nullptr, false);
    if (all.is_discarded()) throw std::runtime_error(last.err);
    best = all.at("best");
    return all.at("trials");
  }

  /// What each element has at `pointer`, or null.
  static std::vector<Json> each(const Json& array, const char* pointer) {
    std::vector<Json> values;
    for (const Json& element : array)
      values.push_back(element.value(Json::json_pointer(pointer), Json()));
    return values;
  }

  static fs::path home_of(const Json& trial) { return trial.at("dir").get<std::string>(); }

  /// That member of each line of the trial's result.json.
  static std::vector<Json> column_of(const Json& trial, const char* pointer) {
    Json rows = Json::array();
    for (const std::string& line : lines_of(home_of(trial) / "result.json"))
      rows.push_back(Json::parse(line));
    return each(rows, pointer);
  }

  TemporaryFolder folder;
  fs::path dir = folder / "caf\u00e9 [1] a";
  Finished last;
  Json best;
};

}  // namespace tuned::testing
