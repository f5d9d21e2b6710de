#pragma once

#include <deque>
#include <map>
#include <memory>

#include "runtime/client/actors/actor_channel.hpp"
#include "runtime/client/pools/keyed_calls.hpp"
#include "runtime/client/pools/pool_life.hpp"

namespace tuned::runtime {

/// Carries out what a PoolLife decides, and holds the calls that wait for a free actor. It outlives
/// the pool's last handle until the calls are done. Members need the connection's lock.
class PoolChannel final : public Source, public std::enable_shared_from_this<PoolChannel> {
 public:
  /// `spawn` describes each actor, but for its id, its node and its threads. `holds` are for the
  /// handles in its arguments.
  PoolChannel(detail::Connection& connection, const PoolOptions& options, PoolSizes sizes,
              proto::Spawn spawn, detail::Holds holds);

  /// Starts to watch the nodes. The result ends once they are listed, and fails where the pool has
  /// no actor and no node can join.
  [[nodiscard]] std::shared_ptr<detail::Outcome> open();
  void drop_handle();
  /// Gives the outcomes of request_kill().
  std::vector<std::shared_ptr<detail::Outcome>> kill();

  [[nodiscard]] std::shared_ptr<detail::Outcome> call(std::uint64_t method,
                                                      detail::Encoded arguments,
                                                      const std::optional<std::string>& key);
  /// The same, for a call whose `outcome` exists already.
  void call(std::uint64_t method, detail::Encoded arguments, const std::optional<std::string>& key,
            const std::shared_ptr<detail::Outcome>& outcome);
  /// Notes a call that waits for futures, so that it ends if the pool does.
  void hold(const std::shared_ptr<detail::Outcome>& call);
  /// A call that was sent has not run, and waits for a lost input to be made again.
  void take_back(const std::shared_ptr<detail::Outcome>& call) { keyed_.on_call_returned(call); }
  [[nodiscard]] HeldCalls& held_calls() { return held_; }
  /// Where the pool's spawn awaits its arguments: their futures have ended, or one has failed.
  void on_arguments(const detail::Encoded& arguments);
  void on_no_arguments(const Error& why) { close(why); }
  /// Backpressure: what to wait for before adding more calls, or null where few enough wait.
  [[nodiscard]] std::shared_ptr<detail::Outcome> congestion();
  [[nodiscard]] std::vector<PoolNode> nodes() const;

  bool withdraw(const detail::Outcome& outcome) override;
  [[nodiscard]] bool add_awaited(proto::Blocked& blocked) const override;
  void add_inputs(std::vector<std::shared_ptr<detail::Outcome>>& inputs) const override {
    held_.add_inputs(inputs);
  }
  [[nodiscard]] detail::Connection& connection() const { return connection_; }

  /// Whether a call waits in any pool of this process. Needs no lock.
  [[nodiscard]] static bool any_call_waits();

 private:
  using MemberId = PoolLife::MemberId;

  struct Waiting {
    std::uint64_t method = 0;
    detail::Encoded arguments;
    std::shared_ptr<detail::Outcome> outcome;
  };

  /// Ends the waiting calls and all later ones, and lets go of the actors.
  void close(const Error& why);
  void on_nodes(const proto::Reply& reply);
  void on_event(MemberId member, ActorChannel::Event event, const Error* why);
  void give_arguments(std::shared_ptr<ActorChannel> actor);
  void on_ready(MemberId member);
  /// Tells `keyed_` when the member has had the time to start.
  void time_start(MemberId member, net::Loop::Clock::duration usual);
  void carry_out(const PoolLife::Actions& actions);
  void perform(const PoolLife::Start& start);
  void perform(const PoolLife::Release& release);
  void perform(const PoolLife::ListNodes& list);
  void perform(const PoolLife::Warn& warn);
  void dispatch();
  void dispatch_keyed();
  void fail_waiting(const Error& why);
  Waiting take(const std::deque<Waiting>::iterator& call);
  /// Counts `call` as no longer waiting.
  Waiting count_out(Waiting call);
  [[nodiscard]] bool is_full() const;
  [[nodiscard]] bool is_private() const;

  detail::Connection& connection_;
  std::string id_ = net::random_id();
  proto::Spawn spawn_;
  detail::Holds holds_;
  std::string label_;
  std::string wanted_node_;
  PoolLife life_;
  Variables own_variables_;  ///< On a private cluster, they stand in for the node's.
  std::map<MemberId, std::shared_ptr<ActorChannel>> actors_;
  std::deque<Waiting> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::size_t max_waiting_calls_;
  std::shared_ptr<detail::Outcome> opening_;
  std::shared_ptr<detail::Outcome> room_;
  std::optional<Error> closed_;
  bool is_listing_ = false;
  bool has_handle_ = true;
  KeyedCalls<Waiting> keyed_;
  net::Loop::Clock::time_point opened_ = net::Loop::Clock::now();
  std::optional<net::Loop::Clock::duration> first_start_time_;
  HeldCalls held_;
  detail::Encoded arguments_;  ///< With their futures, once those have ended.
};

}  // namespace tuned::runtime
