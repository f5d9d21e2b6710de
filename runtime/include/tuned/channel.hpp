#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <tuned/detail/bridge.hpp>
#include <tuned/detail/handles.hpp>
#include <tuned/detail/values.hpp>
#include <tuned/future.hpp>
#include <utility>

namespace tuned {
namespace detail {

class ChannelHandle;  ///< What a Channel is.

/// What ends a wait early.
struct WaitBound {
  Limit limit{};
  std::stop_token stop{};
};

/// A value that has left a channel.
struct Delivered {
  std::string bytes;
  std::shared_ptr<Outcome> answer;  ///< Holds the handles in those bytes.
};

/// `type` is typeid(Channel<T>).name().
[[nodiscard]] std::shared_ptr<ChannelHandle> make_channel(const Context& context, const char* type,
                                                          std::ptrdiff_t capacity);
void send_to(ChannelHandle& channel, Encoded value, const WaitBound& bound);
[[nodiscard]] std::optional<Delivered> receive_from(ChannelHandle& channel, const WaitBound& bound);
void close_channel(ChannelHandle& channel);

[[nodiscard]] std::string export_handle(ChannelHandle& channel);
void hold_handle(ChannelHandle& channel, Holds& holds);
[[nodiscard]] std::shared_ptr<ChannelHandle> import_channel(Connection*, std::string_view bytes);

}  // namespace detail

/// A bounded queue between any processes, from Cluster::channel(). Each value is received once, and
/// those of one thread in the order of sending. A worker that waits here lends its CPUs to its job.
/// Cheap to copy, and safe to use from any thread. It can be an argument, a result or part of one.
///
/// A channel ends with the scope that made it, or once its last handle, in any process, is gone.
/// If its node is lost, so are its values, and each use throws an Error.
template <class T>
class Channel {
 public:
  /// An empty handle. It can travel, but using it throws `invalid_argument`.
  Channel() = default;
  explicit Channel(std::shared_ptr<detail::ChannelHandle> channel) : handle_(std::move(channel)) {}
  /// False for an empty handle.
  explicit operator bool() const noexcept { return handle_ != nullptr; }

  /// Waits while the channel is full. Once this returns, the value no longer depends on its sender.
  /// Throws `invalid_argument` where the channel is closed, or is closed meanwhile.
  void send(const T& value) const { send_within(value, {}); }
  /// Throws `timed_out` after `limit`, and has then sent nothing. With 0 it waits for no room.
  void send(const T& value, Duration limit) const { send_within(value, {.limit = limit}); }
  /// Throws `cancelled` once a stop is requested, and has then sent nothing.
  void send(const T& value, const std::stop_token& stop) const {
    send_within(value, {.stop = stop});
  }

  /// Waits while the channel is empty. Gives nothing once it is closed and empty.
  [[nodiscard]] std::optional<T> receive() const { return receive_within({}); }
  /// Throws `timed_out` after `limit`, and has then taken nothing. With 0 it waits for no value.
  [[nodiscard]] std::optional<T> receive(Duration limit) const {
    return receive_within({.limit = limit});
  }
  /// Throws `cancelled` once a stop is requested, and has then taken nothing.
  [[nodiscard]] std::optional<T> receive(const std::stop_token& stop) const {
    return receive_within({.stop = stop});
  }

  /// Refuses further values, in every process. Those that were sent can still be received. Closing
  /// it again does nothing.
  void close() const { detail::close_channel(channel()); }

 private:
  friend detail::Access;

  [[nodiscard]] detail::ChannelHandle& channel() const { return detail::use(handle_, "Channel"); }

  void send_within(const T& value, const detail::WaitBound& bound) const {
    detail::StringSink sink;
    detail::encode(sink, value);
    detail::send_to(channel(), sink.take_all(), bound);
  }

  [[nodiscard]] std::optional<T> receive_within(const detail::WaitBound& bound) const {
    const std::optional<detail::Delivered> value = detail::receive_from(channel(), bound);
    if (!value) return std::nullopt;
    return std::optional<T>(std::in_place,
                            detail::decode<T>(value->bytes, detail::connection_of(*value->answer)));
  }

  std::shared_ptr<detail::ChannelHandle> handle_;
};

template <class T>
struct detail::Codec<Channel<T>> : detail::HandleCodec<Channel<T>, detail::import_channel> {};

}  // namespace tuned
