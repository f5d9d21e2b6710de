#include "tune/space/text.hpp"

namespace tuned::tune::detail {

std::string without_digits(std::string text) {
  std::erase_if(text, [](char byte) { return byte >= '0' && byte <= '9'; });
  return text;
}

}  // namespace tuned::tune::detail
