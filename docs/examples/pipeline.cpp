// Eight readers feed one summing task through a channel, however few CPUs there are.
#include <iostream>
#include <tuned/tuned.hpp>

void read_part(const tuned::Channel<int>& numbers, int part) {
  for (int i = 1; i <= 100; ++i) numbers.send(part * 100 + i);  // Waits while it is full.
}

int sum(const tuned::Channel<int>& numbers) {
  int total = 0;
  while (const std::optional<int> number = numbers.receive()) total += *number;
  return total;
}

int main() {
  const tuned::Cluster cluster = tuned::connect();
  const tuned::Channel<int> numbers = cluster.channel<int>(16);

  std::vector<tuned::Future<void>> readers;
  readers.reserve(8);
  for (int part = 0; part < 8; ++part) {
    readers.push_back(cluster.submit({}, read_part, numbers, part));
  }
  const tuned::Future<int> total = cluster.submit({}, sum, numbers);
  tuned::get_all(readers);
  numbers.close();
  std::cout << total.get() << '\n';  // 320400
}
