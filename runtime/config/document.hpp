// YAML and JSON as a tree that keeps each value's spelling and line.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <tuned/error.hpp>
#include <vector>

namespace tuned::config {

struct Element {
  enum class Kind { scalar, list, map };
  using Pointer = std::shared_ptr<const Element>;

  Kind kind = Kind::scalar;
  int line = 1;
  std::string text{};
  bool is_plain = true;          ///< Without quotes, so it may be a number.
  std::vector<Pointer> keys{};   ///< Of a map: scalars, none twice.
  std::vector<Pointer> items{};  ///< Of a list; or of a map, one for each key.
};

/// `invalid_argument`, such as "search.yaml:7: what is wrong."
[[nodiscard]] Error fault_at(const std::string& file, int line, const std::string& message);

/// Throws with the line and the likely fix. `name` stands for the file in errors.
[[nodiscard]] Element::Pointer parse_document(std::string text, const std::string& name);
[[nodiscard]] Element::Pointer read_document(const std::filesystem::path& file);

}  // namespace tuned::config
