// Usage: fuzzer --target=NAME [LIBFUZZER OPTION...] CORPUS_FOLDER
// Without a target, it lists them.
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <span>

#include "tests/system/fuzz/target.hpp"

namespace {

void (*check)(std::string_view input) = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer sets the names.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const std::span words(*argv, static_cast<std::size_t>(*argc));
  for (const tuned::fuzz::Target& target : tuned::fuzz::all_targets()) {
    if (words.size() == 1) std::cout << target.name << '\n';
    if (words.size() == 1 || words[1] != "--target=" + target.name) continue;
    check = target.check;
    const std::filesystem::path corpus = words.back();
    for (std::size_t at = 0; at < target.seeds.size() && is_directory(corpus); ++at) {
      std::ofstream(corpus / ("seed-" + std::to_string(at))) << target.seeds[at];
    }
    return 0;
  }
  if (words.size() > 1) std::cerr << "the first argument must be --target=NAME, of a known one\n";
  std::exit(words.size() > 1 ? 2 : 0);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  check({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
