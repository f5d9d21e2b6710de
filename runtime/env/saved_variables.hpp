#pragma once

#include <tuned/env.hpp>

#include "runtime/env/variable_watch.hpp"

namespace tuned::runtime {

/// The process's environment variables as they are when this is made.
class SavedVariables {
 public:
  SavedVariables();

  /// Undoes every change since.
  void restore();

 private:
  Variables variables_;
  VariableWatch watch_;
};

}  // namespace tuned::runtime
