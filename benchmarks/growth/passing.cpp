// Usage: tuned_passing CALLS HEAD_PID NODE_PID
// Prints the megabytes of the actor, the program, the head, the node and their stores' objects:
// after a warm-up, and again after CALLS calls that pass objects. Then the calls a second.
#include <unistd.h>

#include <chrono>
#include <deque>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>
#include <tuned/tuned.hpp>

namespace {

using Block = std::vector<int>;
constexpr std::size_t block_size = 8192;  // 32 KiB, which is too large to travel inside its Ref.
constexpr int calls_for_each_object = 4;
constexpr std::size_t open_calls = 16;
constexpr int warm_up_calls = 20'000;

/// Keeps each object until the next call, and gives back that one or a new one.
struct Relay {
  tuned::Ref<Block> pass(const tuned::Ref<Block>& block) {
    const int value = block.view().front();
    if (++calls % calls_for_each_object == 0) kept = tuned::connect().put(Block(block_size, value));
    return std::exchange(kept, block);
  }
  [[nodiscard]] int forget() {
    kept = {};
    return ::getpid();
  }
  using Methods = tuned::Methods<&Relay::pass, &Relay::forget>;

  tuned::Ref<Block> kept;
  int calls = 0;
};

double private_mb(int process) {
  std::ifstream status("/proc/" + std::to_string(process) + "/status");
  for (std::string word; status >> word && word != "RssAnon:";) {
  }
  double kib = 0;
  status >> kib;
  return kib * 1024 / 1e6;
}

double objects_mb(int store) {
  double bytes = 0;
  std::error_code gone;
  for (const auto& fd :
       std::filesystem::directory_iterator("/proc/" + std::to_string(store) + "/fd")) {
    if (!std::filesystem::read_symlink(fd, gone).native().starts_with("/memfd:")) continue;
    const std::uintmax_t size = std::filesystem::file_size(fd, gone);
    if (!gone) bytes += static_cast<double>(size);
  }
  return bytes / 1e6;
}

void pass_objects(const tuned::Actor<Relay>& relay, int calls) {
  std::deque<tuned::Future<tuned::Ref<Block>>> open;
  tuned::Ref<Block> block;
  for (int call = 0; call < calls; ++call) {
    if (call % calls_for_each_object == 0) block = tuned::connect().put(Block(block_size, call));
    open.push_back(relay.call<&Relay::pass>(block));
    if (open.size() < open_calls) continue;
    if (const tuned::Ref<Block> returned = open.front().get()) block = returned;
    open.pop_front();
  }
  tuned::wait_all(open);
}

void print_memory(const tuned::Actor<Relay>& relay, int head, int node) {
  const int actor = relay.call<&Relay::forget>().get();
  std::this_thread::sleep_for(std::chrono::seconds(2));  // For the last reports.
  for (const int process : {actor, ::getpid(), head, node}) std::cout << private_mb(process) << ' ';
  std::cout << objects_mb(head) + objects_mb(node) << '\n';
}

}  // namespace

int main(int count, char** words) {
  if (count != 4) return 2;
  const int calls = std::stoi(words[1]);
  const int head = std::stoi(words[2]);
  const int node = std::stoi(words[3]);
  const auto relay = tuned::connect().spawn<Relay>({.resources = {.cpus = 1}});
  pass_objects(relay, warm_up_calls);
  print_memory(relay, head, node);
  const auto start = std::chrono::steady_clock::now();
  pass_objects(relay, calls);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  print_memory(relay, head, node);
  std::cout << calls / time.count() << '\n';
}
