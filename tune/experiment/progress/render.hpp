// Progress as text. No line holds a character that a terminal would act on.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tune/experiment/progress/progress.hpp"

namespace tuned::tune::detail {

struct Window {
  std::size_t columns = 80;
  std::size_t rows = 24;
};

/// The live table, `seconds` into the run. It leaves one of the window's rows and columns free.
[[nodiscard]] std::vector<std::string> render_table(const Progress& progress, double seconds,
                                                    Window window);
/// The same in one line, for a log.
[[nodiscard]] std::string render_line(const Progress& progress, double seconds);
/// The best trial with all its parameters; nothing where there is none.
[[nodiscard]] std::string render_best(const Progress& progress);

}  // namespace tuned::tune::detail
