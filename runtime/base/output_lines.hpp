#pragma once

#include <string>
#include <string_view>

namespace tuned::runtime {

/// Splits one output stream of a worker into whole lines, and keeps its tail for error reports.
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
