// What a value is about: the file, data set or model that its line or the title above it names.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "tune/program/output/text/pairs.hpp"

namespace tuned::program {

/// Unlike the words of a line's kind, these may change as training goes on, as `ckpt_3.pt` does.
using Subjects = std::set<std::string>;

constexpr const char* file_after_a_value =
    R"((?i)(?:[(\[]|\b(?:on|for|file|data|dataset|input|split)[\s:=]+)["']?([\w./-]*\.[a-z]\w*))";

/// The names of files in `text`, and names with a number, such as `cifar10`.
[[nodiscard]] Subjects subjects_in(std::string_view text);
/// Those before the name of `pair`, and what follows its value, as in `(model)` or `on MNIST`.
[[nodiscard]] Subjects subjects_of(std::string_view line, const Pair& pair);

/// Whether `now` names something else than `before`. Names that differ only in their numbers are a
/// series if they name checkpoints or progress, unless `now` `has_come_before`.
[[nodiscard]] bool are_different(const Subjects& now, const Subjects& before, bool has_come_before);

}  // namespace tuned::program
