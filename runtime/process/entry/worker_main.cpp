// The program that loads the modules of a host which is not linked with tuned. A worker never runs
// `main`, so only a person gets here.
#include <unistd.h>

#include <string_view>

int main() {
  constexpr std::string_view message = "A tuned node starts this program; it does nothing alone.\n";
  return ::write(STDERR_FILENO, message.data(), message.size()) < 0 ? 1 : 2;
}
