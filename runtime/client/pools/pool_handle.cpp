#include <tuned/actor.hpp>
#include <tuned/pool.hpp>

#include "runtime/client/actors/spawn_message.hpp"
#include "runtime/client/connection/call_limit.hpp"
#include "runtime/client/pools/pool_channel.hpp"

namespace tuned::detail {

class PoolHandle {
 public:
  explicit PoolHandle(std::shared_ptr<runtime::PoolChannel> channel)
      : channel_(std::move(channel)) {}
  /// Stands for `whole`, and gives each call `key`.
  PoolHandle(const std::shared_ptr<PoolHandle>& whole, std::string_view key)
      : channel_(whole->channel_), whole_(whole->whole_ ? whole->whole_ : whole), key_(key) {}
  PoolHandle(const PoolHandle&) = delete;
  PoolHandle& operator=(const PoolHandle&) = delete;
  ~PoolHandle() {
    if (whole_ || channel_->connection().is_inherited()) return;
    const Connection::Lock held = lock();
    std::exchange(channel_, {})->drop_handle();
  }

  [[nodiscard]] Connection::Lock lock() const { return channel_->connection().lock(); }
  [[nodiscard]] runtime::PoolChannel& channel() const { return *channel_; }
  [[nodiscard]] const std::optional<std::string>& key() const { return key_; }

 private:
  std::shared_ptr<runtime::PoolChannel> channel_;
  std::shared_ptr<PoolHandle> whole_;
  std::optional<std::string> key_;
};

std::shared_ptr<PoolHandle> spawn_pool(const Context& context, const PoolOptions& options,
                                       const char* type, std::span<const MethodName> methods,
                                       ActorEntry entry, Encoded arguments) {
  runtime::PoolSizes sizes(options);
  const ActorOptions each{.resources = options.resources, .env = options.env};
  auto handle = std::make_shared<PoolHandle>(std::make_shared<runtime::PoolChannel>(
      *context.connection, options, std::move(sizes),
      runtime::spawn_message(context, each, type, methods, entry, std::move(arguments.bytes)),
      std::move(arguments.holds)));
  Connection::Lock lock = handle->lock();
  const std::shared_ptr<Outcome> opening = handle->channel().open();
  lock.unlock();
  await(*opening, {});
  return handle;
}

std::shared_ptr<Outcome> call_pool(PoolHandle& pool, std::uint64_t method, Encoded arguments) {
  runtime::check_arguments(arguments.bytes);
  Connection::Lock lock = pool.lock();
  while (const std::shared_ptr<Outcome> room = pool.channel().congestion()) {
    lock.unlock();
    await(*room, {});
    lock.lock();
  }
  return pool.channel().call(method, std::move(arguments), pool.key());
}

std::shared_ptr<PoolHandle> with_key(const std::shared_ptr<PoolHandle>& pool,
                                     std::string_view key) {
  return std::make_shared<PoolHandle>(pool, key);
}

std::vector<PoolNode> nodes_of(PoolHandle& pool) {
  const Connection::Lock lock = pool.lock();
  return pool.channel().nodes();
}

void kill_pool(PoolHandle& pool) {
  const Connection::Lock lock = pool.lock();
  pool.channel().kill();
}

}  // namespace tuned::detail
