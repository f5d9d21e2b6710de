#pragma once

#include <memory>
#include <vector>

namespace tuned::net {

/// Input that comes through shared memory, and so wakes nobody unless a bell is asked for.
class Polled {
 public:
  Polled() = default;
  Polled(const Polled&) = delete;
  Polled& operator=(const Polled&) = delete;
  virtual ~Polled() = default;

  [[nodiscard]] virtual bool has_input() const = 0;
  virtual void take_input() = 0;
  /// The bell comes through a descriptor that the loop watches.
  virtual void want_bell(bool is_wanted) = 0;

 private:
  friend class Polling;
  bool is_polled_ = false;
};

/// The sources that a loop looks at in place of waiting for their bells. For one thread at a time.
class Polling {
 public:
  void add(std::shared_ptr<Polled> source);
  [[nodiscard]] bool empty() const { return sources_.empty(); }
  [[nodiscard]] bool has_input() const;
  /// False where there was none.
  bool take_input();
  /// Asks for bells, and looks no more. A source that has input all the same stays.
  void rest();
  /// Looks again at the last few that were put to rest, which are the likeliest to answer.
  void resume();

 private:
  std::vector<std::shared_ptr<Polled>> sources_;
  std::vector<std::weak_ptr<Polled>> rested_;
};

}  // namespace tuned::net
