// A target feeds one parser any bytes, and throws where that breaks a rule. libFuzzer runs each
// through entry.cpp, and the test suite through properties_test.cpp.
#pragma once

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tuned::fuzz {

struct Target {
  std::string name;
  void (*check)(std::string_view input);
  std::vector<std::string> seeds;
};

// Each is in the file of its name.
Target command_template();
Target hello();
Target local_frames();
Target metric_lines();
Target relay_pieces();
Target search_file();
Target relay_server();
Target space_expression();
Target tcp_wire();
Target tickets();

inline std::vector<Target> all_targets() {
  return {command_template(), hello(),        local_frames(),     metric_lines(), relay_pieces(),
          search_file(),      relay_server(), space_expression(), tcp_wire(),     tickets()};
}

inline void require(bool holds, std::string_view rule) {
  if (!holds) throw std::logic_error("this does not hold: " + std::string(rule));
}

/// Takes an input apart from the front. Past its end come zeros and empty texts.
class Input {
 public:
  explicit Input(std::string_view bytes) : rest_(bytes) {}

  std::size_t byte() { return rest_.empty() ? 0 : static_cast<unsigned char>(take(1).front()); }
  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  /// One byte of length, and then that many.
  std::string_view text() { return take(byte()); }
  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool empty() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

/// For seeds: what Input::text() reads.
inline std::string counted(const std::string& text) {
  return static_cast<char>(text.size()) + text;
}

/// The same text as Windows saves it.
inline std::string with_crlf(std::string_view text) {
  std::string saved = "\xEF\xBB\xBF";
  for (const char letter : text) saved.append(letter == '\n' ? "\r" : "").push_back(letter);
  return saved;
}

}  // namespace tuned::fuzz
