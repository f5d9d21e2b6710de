// Where calls and constructors go once the futures among their arguments have ended.
#pragma once

#include "runtime/client/actors/actor_channel.hpp"
#include "runtime/client/flow/dependent_work.hpp"

namespace tuned::runtime {

class ActorCall final : public Destination {
 public:
  ActorCall(std::shared_ptr<ActorChannel> channel, std::uint64_t method, std::uint64_t shape,
            bool is_ordered)
      : channel_(std::move(channel)), method_(method), shape_(shape), is_ordered_(is_ordered) {}

  void send(detail::Encoded arguments, const SharedOutcome& outcome, int retries) override;
  [[nodiscard]] SharedOutcome congestion() override { return channel_->congestion(); }
  [[nodiscard]] const void* key() const override { return channel_.get(); }
  [[nodiscard]] bool is_ordered() const override { return is_ordered_; }
  [[nodiscard]] std::string actor() const override { return channel_->actor(); }
  void on_held(const SharedOutcome& outcome) override { channel_->hold(outcome); }
  void on_released(const SharedOutcome& outcome) override { channel_->release(outcome); }

 private:
  std::shared_ptr<ActorChannel> channel_;
  std::uint64_t method_;
  std::uint64_t shape_;
  bool is_ordered_;
};

/// Gives the head the arguments of an actor that it has already, so that the actor's name is taken
/// and its handle can travel. For as long as the constructor may run, it gives new ones each time
/// that a worker finds one of them lost.
class ActorConstructor final : public Destination,
                               public std::enable_shared_from_this<ActorConstructor> {
 public:
  explicit ActorConstructor(std::shared_ptr<ActorChannel> channel)
      : connection_(channel->connection()),
        actor_(channel->actor()),
        channel_(std::move(channel)) {}

  void send(detail::Encoded arguments, const SharedOutcome& outcome, int retries) override;
  void on_held(const SharedOutcome& outcome) override;
  void on_released(const SharedOutcome& outcome) override;

 private:
  void await_lost_argument();
  void on_lost_argument(const std::string& id);

  detail::Connection& connection_;
  std::string actor_;
  /// Only until the first arguments are sent: the actor may outlive this process's handles.
  std::shared_ptr<ActorChannel> channel_;
  /// Those first arguments, with their futures. Empty where none of them can be made again.
  detail::Encoded original_;
};

}  // namespace tuned::runtime
