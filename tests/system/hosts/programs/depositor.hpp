#pragma once

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>
#include <thread>
#include <tuned/tuned.hpp>
#include <vector>

namespace tuned::testing {

/// Calls a durable actor and cancels calls, on a thread of its own, whatever happens to the
/// cluster. It checks that no answered call is forgotten, and that none runs twice or after a
/// cancel.
class Depositor {
 public:
  explicit Depositor(const Cluster& cluster)
      : book_(cluster.spawn<Book>({.name = "book", .durable = true})),
        thread_([this](const std::stop_token& stop) {
          while (!stop.stop_requested() && fault_.empty()) run_round();
        }) {}

  /// The broken promise, or nothing.
  [[nodiscard]] std::string finish() {
    thread_.request_stop();
    thread_.join();
    return fault_;
  }

 private:
  struct Book {
    std::int64_t add() { return ++total; }
    void nap(const std::stop_token& stop) const {
      for (int left = 50; left > 0 && total >= 0 && !stop.stop_requested(); --left) {
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
      }
    }
    void serialize(auto& archive) { archive(total); }

    std::int64_t total = 0;
    using Methods = tuned::Methods<&Book::add, &Book::nap>;
  };

  void run_round() {
    const Future<std::int64_t> first = book_.call<&Book::add>();
    const Future<void> nap = book_.call<&Book::nap>();
    const Future<std::int64_t> unwanted = book_.call<&Book::add>();
    const Future<std::int64_t> last = book_.call<&Book::add>();
    check(first);
    if (!unwanted.cancel()) check(unwanted);
    nap.cancel();
    check(last);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }

  void check(const Future<std::int64_t>& call) {
    try {
      const std::int64_t total = call.get();
      if (total <= total_ || total > total_ + 1 + unknown_) {
        fault_ = "the total went from " + std::to_string(total_) + " to " + std::to_string(total);
      }
      unknown_ -= total - total_ - 1;
      total_ = total;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::outcome_unknown) {
        ++unknown_;
      } else if (error.code() != ErrorCode::cancelled) {
        fault_ = error.what();
      }
    }
  }

  Actor<Book> book_;
  std::int64_t total_ = 0;
  std::int64_t unknown_ = 0;  ///< The calls without an answer that no total has shown yet.
  std::string fault_;
  std::jthread thread_;  // Last, since it uses the rest.
};

}  // namespace tuned::testing
