// An actor and a task, each in a process of its own.
#include <iostream>
#include <tuned/tuned.hpp>

class Counter {
 public:
  explicit Counter(int start) : total_(start) {}
  int add(int amount) { return total_ += amount; }

  using Methods = tuned::Methods<&Counter::add>;  // What others may call.

 private:
  int total_;
};

int square(int number) { return number * number; }

int main() {
  const tuned::Cluster cluster = tuned::connect();

  const tuned::Actor<Counter> counter = cluster.spawn<Counter>({}, 6);
  const tuned::Future<int> squared = cluster.submit({}, square, 6);
  std::cout << counter.call<&Counter::add>(squared.get()).get() << '\n';  // 42
}
