#include "runtime/env/variable_watch.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "runtime/extension/environment.hpp"

namespace tuned::runtime {

void VariableWatch::reset() {
  entries_.clear();
  blocks_.clear();
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    entries_.push_back(*entry);
    if (blocks_.empty() || blocks_.back().start + blocks_.back().bytes.size() != *entry) {
      blocks_.push_back({.start = *entry});
    }
    blocks_.back().bytes.append(*entry, std::strlen(*entry) + 1);
  }
}

bool VariableWatch::has_changed() const {
  char** entry = environ;
  if (entry == nullptr) return !entries_.empty();
  for (const char* known : entries_) {
    if (*entry++ != known) return true;
  }
  return *entry != nullptr || std::ranges::any_of(blocks_, [](const Block& block) {
    return std::memcmp(block.start, block.bytes.data(), block.bytes.size()) != 0;
  });
}

SavedVariables::SavedVariables() : variables_(current_variables()) {}

void SavedVariables::restore() {
  if (!watch_.has_changed()) return;
  const Variables now = current_variables();
  for (const auto& [name, value] : now) {
    if (!variables_.contains(name)) ::unsetenv(name.c_str());
  }
  for (const auto& [name, value] : variables_) {
    const auto present = now.find(name);
    if (present == now.end() || present->second != value) ::setenv(name.c_str(), value.c_str(), 1);
  }
  watch_.reset();
}

}  // namespace tuned::runtime
