// The actor of the tests of durable actors and of cancelling.
#pragma once

#include <atomic>
#include <csignal>
#include <stop_token>
#include <vector>

#include "tests/runtime/client/samples.hpp"

namespace tuned::testing {

class Account {
 public:
  using Path = std::filesystem::path;

  explicit Account(std::size_t ballast_bytes = 0) : ballast_(ballast_bytes, 'b') {}

  int add(int amount) { return total_ += amount; }
  [[nodiscard]] int total() const { return total_; }
  void add_and_throw(int amount) { throw std::runtime_error(std::to_string(add(amount))); }
  void add_and_crash(int amount) {
    add(amount);
    static_cast<void>(std::raise(SIGKILL));
  }
  /// Waits for `go` after it has added.
  void add_slowly(int amount, const Path& started, const Path& go) {
    add(amount);
    hold(started, go);
  }
  void hold(const Path& started, const Path& go) const {
    touch(started);
    if (!appears(go)) throw std::runtime_error("it was not let go at " + std::to_string(total_));
  }
  void watch(const Path& started, const std::stop_token& stop, const Path& stopped) const {
    touch(started);
    if (eventually([&] { return stop.stop_requested(); }) && total_ >= 0) touch(stopped);
  }

  void fill(std::size_t bytes) { ballast_.assign(bytes, 'f'); }
  [[nodiscard]] std::size_t ballast() const { return ballast_.size(); }
  void refuse_saves(bool refuses) { refuses_saves_ = refuses; }
  [[nodiscard]] int saves() const { return saves_; }
  [[nodiscard]] int process() const { return total_ >= 0 ? ::getpid() : 0; }
  [[nodiscard]] std::string where() const { return total_ >= 0 ? node_name() : ""; }

  void keep(const Actor<Counter>& counter, std::size_t object_bytes) {
    counter_ = counter;
    object_ = connect().put(std::string(object_bytes, 'o'));
  }
  /// The object's size, plus the counter's next value.
  [[nodiscard]] std::size_t use_handles() const {
    return object_.get().size() + static_cast<std::size_t>(counter_.call<&Counter::add>(1).get());
  }

  template <class Archive>
  void save(Archive& archive) const {
    if (refuses_saves_) throw std::runtime_error("no saving today");
    ++saves_;
    archive(total_.load(), ballast_, counter_, object_);
  }
  template <class Archive>
  void load(Archive& archive) {
    int total = 0;
    archive(total, ballast_, counter_, object_);
    total_ = total;
  }

  using Methods =
      tuned::Methods<&Account::add, &Account::total, &Account::add_and_throw,
                     &Account::add_and_crash, &Account::add_slowly, &Account::hold, &Account::watch,
                     &Account::fill, &Account::ballast, &Account::refuse_saves, &Account::saves,
                     &Account::process, &Account::where, &Account::keep, &Account::use_handles>;

 private:
  std::atomic<int> total_ = 0;
  std::string ballast_;
  Actor<Counter> counter_;
  Ref<std::string> object_;
  bool refuses_saves_ = false;
  mutable std::atomic<int> saves_ = 0;
};

/// Returns once calls go to the next incarnation.
inline void crash(const Actor<Account>& account) {
  wait_all(std::vector{account.call<&Account::add_and_crash>(1'000'000)}, patience);
}

inline int total_of(const Actor<Account>& account) {
  return account.call<&Account::total>().get(patience);
}

}  // namespace tuned::testing
