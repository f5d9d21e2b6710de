// Prints how two tasks fail. Their argument is a plain struct.
#include <csignal>
#include <iostream>
#include <stdexcept>
#include <tuned/tuned.hpp>

struct Order {
  bool crashes = false;
};

int obey(Order order) {
  if (!order.crashes) throw std::runtime_error("thrown on purpose");
  return std::raise(SIGSEGV) + 1;
}

int main() {
  const tuned::Cluster cluster = tuned::connect();
  for (const bool crashes : {false, true}) {
    try {
      std::cout << cluster.submit({}, obey, Order{crashes}).get() << '\n';
    } catch (const tuned::Error& error) {
      std::cout << error.what() << '\n';
    }
  }
}
