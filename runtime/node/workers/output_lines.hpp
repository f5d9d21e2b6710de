#pragma once

#include <string>
#include <string_view>

namespace tuned::runtime {

/// Cuts one stream of a worker's output at line ends, and remembers its end.
class OutputLines {
 public:
  /// Gives the lines that `bytes` complete. An endless line is passed on in pieces.
  [[nodiscard]] std::string add(std::string_view bytes);
  /// Gives the unfinished line.
  [[nodiscard]] std::string finish();
  /// The last lines, without the final line end.
  [[nodiscard]] std::string tail() const;

 private:
  std::string unfinished_;
  std::string recent_;
};

}  // namespace tuned::runtime
