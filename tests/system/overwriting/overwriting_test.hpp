#pragma once

#include <map>

#include "tests/system/continuing/continuing_test.hpp"

namespace tuned::testing {

using Contents = std::map<std::string, std::size_t>;

/// A hash of each file below `folder`.
inline Contents contents_of(const fs::path& folder) {
  Contents contents;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    contents[entry.path().lexically_relative(folder)] =
        entry.is_directory() ? 0 : std::hash<std::string>()(text_of(entry));
  }
  return contents;
}

class OverwritingTest : public LongSearch {
 protected:
  /// Starts the search, and holds it up at `step`.
  void start_until(const std::string& step, const std::vector<std::string>& words) {
    hold(step);
    program.emplace(words, surroundings);
    ASSERT_TRUE(reaches(step)) << program->err();
  }
  void start_until(const std::string& step) { start_until(step, command()); }

  void kill_at(const std::string& step) {
    start_until(step);
    kill(*program);
    release(step);
  }

  /// Another search of the same name, with one trial whose `model` is "new".
  Finished run_another() {
    write_text(folder / "other/search.yaml",
               "name: a\nspace: {y: 1}\ncommand: sh -c 'printf new > model; echo loss=1'");
    return run({tuned_binary(), "run", folder / "other/search.yaml", "--storage", storage});
  }

  std::optional<Process> program;
};

}  // namespace tuned::testing
