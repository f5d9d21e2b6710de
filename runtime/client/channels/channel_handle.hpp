#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <tuned/channel.hpp>

#include "runtime/client/actors/actor_channel.hpp"
#include "runtime/proto/channel.pb.h"

namespace tuned::detail {

/// This process's end of one channel. A quick sender or receiver on the channel's host gets credit
/// or a batch, which it uses without awaiting answers, and gives back within a moment. For any
/// thread, without the connection's lock.
class ChannelHandle : public std::enable_shared_from_this<ChannelHandle> {
 public:
  /// Gives the one that this process has for that channel, or makes it. With the connection's lock.
  [[nodiscard]] static std::shared_ptr<ChannelHandle> open(Connection& connection,
                                                           const std::string& id,
                                                           std::string label);
  ChannelHandle(Connection& connection, const std::string& id, std::string label);
  ChannelHandle(const ChannelHandle&) = delete;
  ChannelHandle& operator=(const ChannelHandle&) = delete;
  ~ChannelHandle();

  void send(Encoded value, const WaitBound& bound);
  [[nodiscard]] std::optional<Delivered> receive(const WaitBound& bound);
  void close();

  /// The calls to the channel's process. Its members need the connection's lock.
  [[nodiscard]] runtime::ActorChannel& actor() const { return *actor_; }

 private:
  using Clock = std::chrono::steady_clock;
  using Verb = proto::ChannelRequest::Verb;

  /// Credit, or a loan.
  struct Grant {
    std::uint64_t ticket = 0;
    std::shared_ptr<runtime::WorkerLink> link{};
    int left = 0;

    [[nodiscard]] bool is_usable() const { return left > 0 && link->is_open(); }
  };
  struct Answered {
    proto::ChannelReply reply;
    std::shared_ptr<Outcome> outcome;
  };
  struct Deadline {
    std::optional<Clock::time_point> time;
    std::stop_token stop;
  };

  // These take `lock` held, and leave it so unless they throw.

  /// Repeats the request where the channel moves meanwhile.
  [[nodiscard]] Answered ask(Connection::Lock& lock, const proto::ChannelRequest& request,
                             const Holds& holds, const Deadline& deadline);
  void await_answer(Connection::Lock& lock, Outcome& outcome, const proto::ChannelRequest& request,
                    const Deadline& deadline);
  [[noreturn]] void give_up(const char* awaited, const Deadline& deadline);

  /// Uses one of the grant, and unlocks.
  void use(Connection::Lock& lock, Grant& grant, Verb verb, std::string value);
  [[nodiscard]] Delivered take_from_batch(Connection::Lock& lock);
  void tell(const Grant& grant, Verb verb, std::string value = {});
  void release(Grant& grant);
  void release_later(std::uint64_t ticket);
  /// Null unless the channel's process is on this host.
  [[nodiscard]] std::shared_ptr<runtime::WorkerLink> local_link() const;

  Connection& connection_;
  std::shared_ptr<runtime::ActorChannel> actor_;
  std::shared_ptr<int> moves_ = std::make_shared<int>();  ///< Of the channel, to another node.
  Grant credit_;
  Grant loan_;
  Answered batch_;  ///< The loan's values.
  Clock::time_point last_send_{};
  Clock::time_point last_receive_{};
  proto::ChannelRequest told_;  ///< Reused, to save allocations.
  proto::Call message_;         ///< Likewise.
};

}  // namespace tuned::detail
