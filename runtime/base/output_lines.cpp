#include "runtime/base/output_lines.hpp"

#include <utility>

namespace tuned::runtime {
namespace {

constexpr std::size_t max_line_bytes = std::size_t{64} << 10U;
constexpr std::size_t max_tail_bytes = 4096;
constexpr int max_tail_lines = 20;

}  // namespace

std::string OutputLines::add(std::string_view bytes) {
  recent_ += bytes;
  if (recent_.size() > max_tail_bytes) recent_.erase(0, recent_.size() - max_tail_bytes);

  unfinished_ += bytes;
  const std::size_t whole = unfinished_.rfind('\n') + 1;  // 0 where there is no line end.
  if (unfinished_.size() - whole >= max_line_bytes) return finish();
  std::string lines = unfinished_.substr(0, whole);
  unfinished_.erase(0, whole);
  return lines;
}

std::string OutputLines::finish() { return std::exchange(unfinished_, {}); }

std::string OutputLines::tail() const {
  const std::string text = recent_.substr(0, recent_.find_last_not_of('\n') + 1);
  std::size_t start = text.size();
  for (int lines = 0; start > 0; --start) {
    if (text[start - 1] == '\n' && ++lines == max_tail_lines) break;
  }
  return text.substr(start);
}

}  // namespace tuned::runtime
