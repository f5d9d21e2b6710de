#pragma once

#include <deque>
#include <string>

#include "net/link.hpp"

namespace tuned::fuzz {

/// A link whose other end is the caller: it keeps what is sent, and hears what it is told to.
class HeldLink final : public net::Link {
 public:
  void start(Handlers handlers) override { handlers_ = std::move(handlers); }
  void send(std::string_view bytes, net::Flush /*flush*/) override {
    if (!is_closed) sent.emplace_back(bytes);
  }
  void send_with_fd(std::string_view bytes, int /*fd*/) override { send(bytes, net::Flush::now); }
  bool drain(std::chrono::milliseconds /*limit*/) override { return true; }
  void close() override { is_closed = true; }
  [[nodiscard]] bool is_local() const override { return false; }

  void hear(std::string_view bytes) const {
    if (!is_closed) handlers_.on_frame({.bytes = bytes});
  }

  /// Also drops the handlers, which may own this link.
  void lose() {
    const Handlers handlers = std::exchange(handlers_, {});
    if (!std::exchange(is_closed, true)) handlers.on_close({"it was lost"});
  }

  std::deque<std::string> sent;
  bool is_closed = false;

 private:
  Handlers handlers_;
};

}  // namespace tuned::fuzz
