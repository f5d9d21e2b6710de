// The two ends of a link, with their loops on threads of their own.
#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "net/connect/listener.hpp"
#include "tests/support/eventually.hpp"

namespace tuned::net {

/// Keeps all that a link receives.
class End : public std::enable_shared_from_this<End> {
 public:
  explicit End(std::shared_ptr<Link> own) : link(std::move(own)) {}

  std::shared_ptr<End> start() {
    auto self = shared_from_this();
    link->start({[self](Frame frame) {
                   const std::lock_guard lock(self->mutex_);
                   self->frames_.emplace_back(frame.bytes);
                   self->fds_.push_back(std::move(frame.fd));
                 },
                 [self](const net::CloseReason& reason) {
                   const std::lock_guard lock(self->mutex_);
                   self->reason_ = reason.text;
                 }});
    return self;
  }

  /// All frames so far, once there are at least `count`.
  std::vector<std::string> frames(std::size_t count = 0) {
    await([&] { return frames_.size() >= count || reason_; });
    const std::lock_guard lock(mutex_);
    return frames_;
  }
  int fd_of(std::size_t frame) {
    const std::lock_guard lock(mutex_);
    return fds_.at(frame).get();
  }
  bool has_closed() {
    const std::lock_guard lock(mutex_);
    return reason_.has_value();
  }
  /// Waits for on_close.
  std::string reason() {
    await([&] { return reason_.has_value(); });
    return reason_.value_or("");
  }

  const std::shared_ptr<Link> link;

 private:
  void await(const std::function<bool()>& condition) {
    const bool held = testing::eventually([&] {
      const std::lock_guard lock(mutex_);
      return condition();
    });
    if (!held) throw std::runtime_error("the link stayed silent");
  }

  std::mutex mutex_;
  std::vector<std::string> frames_;
  std::vector<Fd> fds_;
  std::optional<std::string> reason_;
};

/// Keeps a loop's thread busy for as long as it lives.
class Busy {
 public:
  explicit Busy(Loop& loop) {
    const auto entered = std::make_shared<std::promise<void>>();
    loop.post([entered, over = over_.get_future().share()] {
      entered->set_value();
      over.wait();
    });
    entered->get_future().wait();
  }

 private:
  std::promise<void> over_;
};

/// A listener that admits `guest`, and a loop from which to dial it.
class Meeting {
 public:
  explicit Meeting(const std::string& listen, bool local = false) {
    hosting.call([&] {
      listener_ = std::make_unique<Listener>(
          hosting.loop(),
          Listener::Options{.keys = host,
                            .local = local || listen.empty(),
                            .listen = listen,
                            .admit = [this](const Key& key) { return key == guest.public_key; },
                            .on_link =
                                [this](std::shared_ptr<Link> link, const Key& key) {
                                  if (key != guest.public_key) return;
                                  accepted_.push_back(std::make_shared<End>(std::move(link)));
                                }});
    });
    endpoint = listener_->endpoint();
  }
  Meeting(const Meeting&) = delete;
  Meeting& operator=(const Meeting&) = delete;
  ~Meeting() { stop_listening(); }

  void stop_listening() {
    hosting.call([this] { listener_.reset(); });
  }
  std::shared_ptr<End> dial_as(const KeyPair& keys, const DialOptions& options = {}) {
    return std::make_shared<End>(net::dial(dialling.loop(), endpoint, keys, options))->start();
  }
  std::shared_ptr<End> dial() { return dial_as(guest, usual_options); }
  std::size_t accepted_count() {
    std::size_t count = 0;
    hosting.call([&] { count = accepted_.size(); });
    return count;
  }
  /// The listener's end of the next link, not yet started.
  std::shared_ptr<End> accept() {
    if (!testing::eventually([this] { return accepted_count() > taken_; })) {
      throw std::runtime_error("no link was accepted");
    }
    std::shared_ptr<End> end;
    hosting.call([&] { end = accepted_.at(taken_++); });
    return end;
  }

  const KeyPair host = KeyPair::generate();
  const KeyPair guest = KeyPair::generate();
  Endpoint endpoint;
  DialOptions usual_options;
  LoopThread hosting{"hosting"};
  LoopThread dialling{"dialling"};

 private:
  std::unique_ptr<Listener> listener_;
  std::vector<std::shared_ptr<End>> accepted_;
  std::size_t taken_ = 0;
};

}  // namespace tuned::net
