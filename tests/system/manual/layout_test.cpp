// The folders of the tests against those of the source.
#include <gtest/gtest.h>

#include <filesystem>

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;

/// The source folder that a file must mirror, given its path below tests/. What tests use may sit
/// in `programs` or `data` beside them, but a test itself may not.
fs::path mirrored_folder(const fs::path& file) {
  const bool is_test = file.native().ends_with("_test.cpp");
  fs::path folder;
  for (const fs::path& name : file.parent_path()) {
    if (!is_test && (name == "programs" || name == "data")) break;
    folder /= name;
  }
  return folder;
}

TEST(Manual, EachFolderOfALayersTestsMirrorsASourceFolder) {
  const fs::path root = SOURCE_FOLDER;
  const fs::path tests = root / "tests";
  for (const char* layer : {"net", "runtime", "tune"}) {
    for (const auto& entry : fs::recursive_directory_iterator(tests / layer)) {
      if (!entry.is_regular_file()) continue;
      const fs::path folder = mirrored_folder(entry.path().lexically_relative(tests));
      EXPECT_TRUE(fs::is_directory(root / folder))
          << entry.path() << " mirrors no source folder. Move it to the folder that it tests, or "
          << "to tests/system if it spans layers.";
    }
  }
}

}  // namespace
}  // namespace tuned::testing
