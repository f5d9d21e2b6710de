#pragma once

#include <string>
#include <vector>

namespace tuned::runtime {

/// An argv or envp array for exec, ending with a null pointer. It points into `words`.
[[nodiscard]] inline std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace tuned::runtime
