#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "net/handshakes.hpp"
#include "net/link.hpp"

namespace tuned::net {

/// The Unix half of a Listener. For the loop's thread.
class LocalAcceptor : public std::enable_shared_from_this<LocalAcceptor> {
 public:
  LocalAcceptor(Loop& loop, ListenOptions options);

  [[nodiscard]] const std::string& name() const { return name_; }
  void start();
  void stop();

 private:
  /// A dialler whose hello is not complete.
  struct Stranger {
    Fd socket;
    std::string received;
  };

  void accept_one();
  void refuse_waiting(int error);
  void await_hello(Stranger stranger);
  void resume(int fd, bool is_last_chance);
  void trim_strangers();
  /// Reads the hello, and admits or refuses the dialler. False where the hello is incomplete.
  bool settle(Stranger& stranger);

  Loop& loop_;
  ListenOptions options_;
  std::string name_;
  Fd socket_;
  Fd spare_;  ///< Closed when descriptors run out, to accept and refuse waiting diallers.
  Loop::TimerId pause_timer_ = 0;
  int pauses_ = 0;  ///< In a row.
  std::unordered_map<int, Stranger> strangers_;
  Handshakes handshakes_;
  Loop::TimerId trim_timer_ = 0;
};

}  // namespace tuned::net
