// A user's program, built with ThreadSanitizer against a library that was built without it.
// Usage: sanitized_program none|main|actor|trial, which says where it has a race.
#include <atomic>
#include <iostream>
#include <string>
#include <thread>
#include <tuned/tune.hpp>
#include <tuned/tuned.hpp>
#include <vector>

namespace {

namespace tune = tuned::tune;

[[gnu::noinline]] void add_without_a_lock(int& count) { ++count; }

int race() {
  int count = 0;
  std::atomic<bool> has_added = false;  // Relaxed, so it orders nothing for ThreadSanitizer.
  std::thread other([&] {
    add_without_a_lock(count);
    has_added.store(true, std::memory_order_relaxed);
  });
  while (!has_added.load(std::memory_order_relaxed)) std::this_thread::yield();
  add_without_a_lock(count);
  other.join();
  return count;
}

class Notebook {
 public:
  explicit Notebook(bool has_race) : has_race_(has_race) {}

  std::vector<std::string> add(const std::string& note) {
    if (has_race_) race();
    notes_.push_back(note);
    return notes_;
  }

  using Methods = tuned::Methods<&Notebook::add>;

 private:
  bool has_race_;
  std::vector<std::string> notes_;
};

std::string make_note(int length) { return std::string(static_cast<std::size_t>(length), 'x'); }

void descend(tune::Trial& trial) {
  if (trial.param<int>("races") > 0) race();
  double loss = trial.param<double>("start");
  do {
    loss /= 2;
  } while (trial.report({{"loss", loss}}));
}

}  // namespace

int main(int argc, char** argv) {
  const std::string place = argc > 1 ? argv[1] : "none";
  const tuned::Cluster cluster = tuned::connect();
  if (place == "main") race();

  const auto notebook = cluster.spawn<Notebook>({}, place == "actor");
  for (int length = 100; length < 120; ++length) {
    notebook.call<&Notebook::add>(cluster.submit({}, make_note, length).get()).get();
  }

  const tune::Results results = tune::run(
      cluster, tune::trainable(descend),
      {{"start", tune::loguniform(0.01, 1)}, {"races", tune::choice({place == "trial" ? 1 : 0})}},
      {.num_samples = 4, .max_iterations = 5});
  std::cout << (results.best().metrics.at("loss") < 1 ? "ok\n" : "wrong\n");
}
