#include "runtime/env/saved_variables.hpp"

#include <cstdlib>

#include "runtime/extension/environment.hpp"

namespace tuned::runtime {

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
