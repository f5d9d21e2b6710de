#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "net/link.hpp"
#include "runtime/proto/store.pb.h"

namespace tuned::runtime::store {

/// How many chunks may be under way on one channel.
constexpr std::size_t window = 4;

/// A link to a store for one thread at a time, which runs its loop while it waits.
class Channel {
 public:
  struct Reply {
    proto::StoreAnswer answer;
    net::Fd fd;
  };

  Channel(const net::Endpoint& store, const net::KeyPair& keys, std::stop_token stop);

  [[nodiscard]] bool is_local() const { return link_->is_local(); }
  /// For a request that gets no answer.
  void tell(const proto::StoreRequest& request);
  /// Sends a copy of `fd` along, unless it is negative.
  void ask(const proto::StoreRequest& request, int fd = -1);
  /// The next answer. Throws Error where that is a failure, or none will come.
  Reply await();
  /// Awaits answers until at most `count` are outstanding.
  void settle(std::size_t count = 0);
  /// Sends the next part of an upload. After the last, the store has all of it.
  void send_chunk(std::string_view data, bool is_last, const std::string& hash = {});
  /// One more way to make await() throw `cancelled`, in place of the one given before.
  void interrupt_on(std::stop_token interrupt) { interrupt_ = std::move(interrupt); }
  /// Throws `cancelled` if the stop token or the interrupt has been triggered.
  void check_wanted() const;

  [[nodiscard]] std::size_t unanswered() const { return unanswered_; }
  /// Polls the link without waiting, and returns whether it has ended.
  [[nodiscard]] bool has_ended();
  /// Whether the link was cut, so that a new channel would go through the relay.
  [[nodiscard]] bool was_cut() const {
    return ending_ && ending_->kind == net::CloseReason::Kind::cut;
  }
  [[nodiscard]] bool is_reusable() const { return unanswered_ == 0 && !is_uploading_ && !ending_; }

 private:
  void on_frame(net::Frame frame);

  std::string place_;
  std::stop_token stop_;
  std::stop_token interrupt_;
  std::deque<Reply> replies_;
  std::size_t unanswered_ = 0;
  bool is_uploading_ = false;
  std::optional<net::CloseReason> ending_;
  net::Loop loop_;
  std::shared_ptr<net::Link> link_;
  std::string chunk_frame_;  ///< Keeps its memory during an upload.
};

/// Lends each caller a channel of its own, so that a long transfer delays nobody else.
class ChannelPool : public std::enable_shared_from_this<ChannelPool> {
 public:
  /// Ends a lease. A channel that is in the middle of a transfer is closed.
  struct GiveBack {
    std::shared_ptr<ChannelPool> pool;
    void operator()(Channel* channel) const;
  };
  using Lease = std::unique_ptr<Channel, GiveBack>;

  ChannelPool(net::Endpoint store, net::KeyPair keys)
      : store_(std::move(store)), keys_(std::move(keys)) {}

  /// Throws Error.
  [[nodiscard]] Lease lease(const std::stop_token& interrupt = {});
  void cancel() { stop_.request_stop(); }

 private:
  std::unique_ptr<Channel> take_idle();

  net::Endpoint store_;
  net::KeyPair keys_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Channel>> idle_;
};

}  // namespace tuned::runtime::store
