#pragma once

#include <unistd.h>

#include <cstring>
#include <string>
#include <string_view>
#include <tuned/env.hpp>

#include "runtime/extension/context.hpp"

namespace tuned::runtime {

/// Builds a cache key: two are equal only if all that was added is. Valid in this process only.
class Fingerprint {
 public:
  explicit Fingerprint(std::string& bytes) : bytes_(bytes) { bytes_.clear(); }

  template <class Number>
  void add_number(Number number) {
    bytes_.append(reinterpret_cast<const char*>(&number), sizeof(Number));
  }

  void add(std::string_view text) {
    add_number(text.size());
    bytes_.append(text);
  }

  void add(const Variables& variables) {
    add_number(variables.size());
    for (const auto& [name, value] : variables) {
      add(name);
      add(value);
    }
  }

  /// What a new worker's variables depend on, besides this process's own.
  void add_environment(const detail::Context& context, const Env& env) {
    add(context.name_space);
    add_number(context.defaults.has_value());
    if (context.defaults) add_layer(*context.defaults);
    add_layer(env);
  }

  /// Adds this process's environment variables. Call it last.
  void add_own_variables() {
    for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
      bytes_.append(*variable, std::strlen(*variable) + 1);
    }
  }

 private:
  void add_layer(const Env& layer) {
    add(layer.vars);
    add_number(layer.inherit.size());
    for (const std::string& pattern : layer.inherit) add(pattern);
    add_number(layer.files.size());
  }

  std::string& bytes_;
};

}  // namespace tuned::runtime
