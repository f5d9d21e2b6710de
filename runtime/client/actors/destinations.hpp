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

/// The head has the actor already, so that its name is taken and its handle can travel.
class ActorConstructor final : public Destination {
 public:
  explicit ActorConstructor(std::shared_ptr<ActorChannel> channel) : channel_(std::move(channel)) {}

  void send(detail::Encoded arguments, const SharedOutcome& outcome, int retries) override;
  void on_held(const SharedOutcome& outcome) override;
  void on_released(const SharedOutcome& outcome) override;
  [[nodiscard]] bool reports_lost_inputs() const override { return false; }

 private:
  std::shared_ptr<ActorChannel> channel_;
};

/// Lets the head start an actor that has waited for its arguments.
void give_arguments(detail::Connection& connection, const std::string& actor,
                    detail::Encoded arguments);

}  // namespace tuned::runtime
