// Stages that the tests of channels run on workers.
#pragma once

#include <algorithm>
#include <csignal>
#include <numeric>
#include <set>
#include <vector>

#include "runtime/client/connection/connection.hpp"
#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {

using Numbers = Channel<int>;

inline std::vector<int> numbers_from(int first, int count) {
  std::vector<int> numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

/// Gives its process's id.
inline int produce(const Numbers& channel, int first, int count) {
  for (int i = 0; i < count; ++i) channel.send(first + i);
  return ::getpid();
}

inline std::vector<int> consume(const Numbers& channel) {
  std::vector<int> numbers;
  while (const std::optional<int> number = channel.receive()) numbers.push_back(*number);
  return numbers;
}

inline std::vector<int> take(const Numbers& channel, int count) {
  std::vector<int> numbers;
  while (std::ssize(numbers) < count) numbers.push_back(channel.receive(patience).value_or(-1));
  return numbers;
}

inline std::vector<Future<int>> start_producers(const Cluster& cluster, const Numbers& channel,
                                                int producers, int each) {
  std::vector<Future<int>> started;
  started.reserve(static_cast<std::size_t>(producers));
  for (int i = 0; i < producers; ++i) {
    started.push_back(cluster.submit({}, produce, channel, i * each, each));
  }
  return started;
}

/// Waits for a value, and soon reads no answer. It then makes the file `deaf` in `marks`, and once
/// the file `go` is there, reads again or `dies`.
inline std::optional<int> receive_deafly(const Numbers& channel, const std::filesystem::path& marks,
                                         bool dies) {
  const std::jthread blocker([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    const detail::Connection::Lock lock = detail::or_own(nullptr).lock();
    touch(marks / "deaf");
    if (appears(marks / "go") && dies) static_cast<void>(::raise(SIGKILL));
  });
  return channel.receive();
}

inline std::vector<int> sorted(std::vector<int> numbers) {
  std::ranges::sort(numbers);
  return numbers;
}

/// The process of the cluster's only channel, once it has started. Its pid is 0 where none does.
inline ActorInfo host_in(const Cluster& cluster) {
  ActorInfo host;
  static_cast<void>(eventually([&] {
    for (const ActorInfo& actor : cluster.actors()) {
      if (actor.alive && actor.type.starts_with("tuned::Channel<")) host = actor;
    }
    return host.alive;
  }));
  return host;
}

}  // namespace tuned::testing
