#pragma once

#include <atomic>
#include <filesystem>
#include <string>
#include <thread>
#include <tuned/tuned.hpp>

namespace tuned::testing {

/// Counts calls. It can be held up until a file appears.
class Tally {
 public:
  explicit Tally(const std::string& start_after) {
    if (!start_after.empty()) hold(start_after);
  }

  void hold(const std::string& until) const {
    while (count_ >= 0 && !std::filesystem::exists(until)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
  void add(int number, const std::string& /*padding*/) {
    if (count_++ != number) is_in_order_ = false;
  }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] bool is_in_order() const { return is_in_order_; }

  using Methods = tuned::Methods<&Tally::hold, &Tally::add, &Tally::count, &Tally::is_in_order>;

 private:
  std::atomic<int> count_ = 0;
  std::atomic<bool> is_in_order_ = true;
};

}  // namespace tuned::testing
