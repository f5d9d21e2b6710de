// What tuned/channel.hpp needs from the library.
#include <fmt/format.h>

#include <tuned/actor.hpp>

#include "net/address.hpp"
#include "runtime/client/actors/spawn_message.hpp"
#include "runtime/client/channels/channel_handle.hpp"
#include "runtime/client/channels/channel_server.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::detail {

std::shared_ptr<ChannelHandle> make_channel(const Context& context, const char* type,
                                            std::ptrdiff_t capacity) {
  if (capacity < 1) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("a channel's capacity must be 1 or more, but is {}.", capacity));
  }
  Connection& connection = *context.connection;
  proto::ChannelState state;
  state.set_capacity(static_cast<std::uint64_t>(capacity));
  const std::string id = net::random_id();
  proto::ToHead message;
  proto::Spawn& spawn = *message.mutable_spawn() = runtime::spawn_message(
      context, {}, type, {}, &runtime::start_channel_server, state.SerializeAsString());
  spawn.set_id(id);
  proto::Placement& placement = *spawn.mutable_demand()->mutable_placement();
  placement.set_is_channel(true);
  const runtime::ThisWorker* worker = connection.worker();
  placement.set_near(worker != nullptr ? worker->setup().node_name() : net::host_name());
  std::string label = spawn.demand().label();

  connection.head().ask(std::move(message));
  const Connection::Lock lock = connection.lock();
  std::shared_ptr<ChannelHandle> handle = ChannelHandle::open(connection, id, std::move(label));
  handle->actor().own(nullptr);
  return handle;
}

void send_to(ChannelHandle& channel, Encoded value, const WaitBound& bound) {
  channel.send(std::move(value), bound);
}

std::optional<Delivered> receive_from(ChannelHandle& channel, const WaitBound& bound) {
  return channel.receive(bound);
}

void close_channel(ChannelHandle& channel) { channel.close(); }

std::string export_handle(ChannelHandle& channel) {
  proto::ActorRef ref;
  ref.set_id(channel.actor().actor());
  ref.set_label(channel.actor().label());
  return ref.SerializeAsString();
}

void hold_handle(ChannelHandle& channel, Holds& holds) {
  const Connection::Lock lock = channel.actor().connection().lock();
  holds.push_back(channel.actor().share());
}

std::shared_ptr<ChannelHandle> import_channel(Connection* connection, std::string_view bytes) {
  proto::ActorRef ref;
  if (!runtime::parse(bytes, ref)) {
    throw Error(ErrorCode::invalid_argument, "a channel's handle cannot be read.");
  }
  Connection& own = or_own(connection);
  const Connection::Lock lock = own.lock();
  std::shared_ptr<ChannelHandle> handle = ChannelHandle::open(own, ref.id(), ref.label());
  handle->actor().borrow();
  return handle;
}

}  // namespace tuned::detail
