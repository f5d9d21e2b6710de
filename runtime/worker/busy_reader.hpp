#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "net/loop.hpp"

namespace tuned::runtime {

/// Runs an actor's loop while its main thread is inside a call, but only after a message from its
/// node. Otherwise calls stay in their links, which slows their callers. It must last as long as
/// the process.
class BusyReader {
 public:
  /// While one lives, the main thread leaves alone the loop and all that its handlers change.
  class InCall {
   public:
    explicit InCall(BusyReader& reader) : reader_(reader) { reader_.turn_.unlock(); }
    InCall(const InCall&) = delete;
    InCall& operator=(const InCall&) = delete;
    ~InCall() { reader_.take_back(); }

   private:
    BusyReader& reader_;
  };

  /// On the main thread.
  explicit BusyReader(net::Loop& loop) : loop_(loop) { turn_.lock(); }

  /// `after_turn` follows each turn of the loop, and says whether to go on reading for a while.
  void start(int node_socket, std::function<bool()> after_turn);

 private:
  void watch(int node_socket, const std::function<bool()>& after_turn);
  void take_back();

  net::Loop& loop_;
  std::mutex turn_;
  std::atomic<bool> is_wanted_back_ = false;
};

}  // namespace tuned::runtime
