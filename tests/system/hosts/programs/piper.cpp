// Passes numbers through one channel after another, beside the chaos test's search. A round may end
// with an error, but never with a wrong number, and never hangs. Once the file "calm" exists, it
// ends after a round without errors.
#include <array>
#include <filesystem>
#include <thread>
#include <tuned/tuned.hpp>

#include "tests/system/stories/expect.hpp"

namespace {

using namespace std::chrono_literals;
using Numbers = tuned::Channel<std::pair<std::size_t, int>>;

constexpr std::size_t senders = 2;
constexpr int numbers_of_a_sender = 100;

void produce(const Numbers& channel, std::size_t sender) {
  for (int number = 0; number < numbers_of_a_sender; ++number) {
    channel.send({sender, number});
    std::this_thread::sleep_for(10ms);
  }
}

/// Throws where a fault has hit it.
void run_round(const tuned::Cluster& cluster, std::vector<tuned::Future<void>>& producers) {
  const Numbers channel = cluster.channel<std::pair<std::size_t, int>>(8);
  for (std::size_t sender = 0; sender < senders; ++sender) {
    producers.push_back(cluster.submit({.resources = {.cpus = 0}}, produce, channel, sender));
  }
  std::array<int, senders> received{};
  const auto count = [&received](const std::pair<std::size_t, int>& value) {
    expect(value.second == received.at(value.first)++, "each number comes once, and in order");
  };
  const auto has_ended = [](const tuned::Future<void>& producer) { return producer.ready(); };
  while (!std::ranges::all_of(producers, has_ended)) {
    try {
      const auto value = channel.receive(50ms);
      expect(value.has_value(), "an open channel does not end");
      if (value) count(*value);
    } catch (const tuned::Error& error) {
      if (error.code() != tuned::ErrorCode::timed_out) throw;
    }
  }
  channel.close();
  while (const auto value = channel.receive()) count(*value);
  for (std::size_t sender = 0; sender < senders; ++sender) {
    producers[sender].get();
    expect(received.at(sender) == numbers_of_a_sender, "no number that was sent is lost");
  }
}

}  // namespace

int main() {
  const tuned::Cluster cluster = tuned::connect();
  for (bool is_done = false; !is_done;) {
    std::vector<tuned::Future<void>> producers;
    try {
      run_round(cluster, producers);
      is_done = std::filesystem::exists("calm");
    } catch (const tuned::Error& error) {
      std::cout << "a round has failed: " << error.what() << std::endl;
      for (const tuned::Future<void>& producer : producers) producer.cancel();
      std::this_thread::sleep_for(100ms);
    }
  }
  std::cout << "ok\n";
}
