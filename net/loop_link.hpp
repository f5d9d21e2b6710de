#pragma once

#include <atomic>
#include <memory>

#include "net/link.hpp"
#include "net/link_limits.hpp"

namespace tuned::net {

/// The part of a Link that does not depend on its transport: when its handlers run, and how long
/// they and the link live.
class LoopLink : public Link, public std::enable_shared_from_this<LoopLink> {
 public:
  explicit LoopLink(Loop& loop) : loop_(loop) {}

  void start(Handlers handlers) final;
  void close() final;
  /// Sets this link's own limit, in place of backlog_limit().
  void limit_backlog(std::size_t bytes) { max_backlog_ = bytes; }

 protected:
  /// On the loop's thread, once there are handlers. Must not run them.
  virtual void begin_receiving() = 0;
  /// Once, on any thread, when the link closes for whatever reason.
  virtual void shut() = 0;

  // For the loop's thread.
  [[nodiscard]] bool is_receiving() const { return started_ && !closed_; }
  void deliver(Frame frame);
  /// Closes the link, and tells the handlers why.
  void end(const CloseReason& why);

  [[nodiscard]] bool is_closed() const { return closed_; }
  [[nodiscard]] std::size_t max_backlog() const { return max_backlog_; }
  [[nodiscard]] Loop& loop() const { return loop_; }
  template <class Derived>
  [[nodiscard]] std::shared_ptr<Derived> shared() {
    return std::static_pointer_cast<Derived>(shared_from_this());
  }

 private:
  void begin(Handlers handlers);
  bool close_once();

  Loop& loop_;
  std::atomic<bool> closed_ = false;
  std::atomic<std::size_t> max_backlog_ = backlog_limit();
  bool started_ = false;
  Handlers handlers_;
};

}  // namespace tuned::net
