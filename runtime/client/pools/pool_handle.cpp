#include <tuned/actor.hpp>
#include <tuned/pool.hpp>

#include "runtime/client/actors/spawn_message.hpp"
#include "runtime/client/connection/call_limit.hpp"
#include "runtime/client/connection/kills.hpp"
#include "runtime/client/flow/dependent_work.hpp"
#include "runtime/client/pools/pool_channel.hpp"

namespace tuned::detail {

class PoolHandle : public std::enable_shared_from_this<PoolHandle> {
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

namespace {

/// Work for a pool that waits for futures. It keeps the handle, and so the pool.
class PoolWork : public runtime::Destination {
 public:
  explicit PoolWork(PoolHandle& pool) : pool_(pool.shared_from_this()) {}

  void on_held(const SharedOutcome& outcome) override { channel().hold(outcome); }
  void on_released(const SharedOutcome& outcome) override {
    channel().held_calls().remove(outcome);
  }

 protected:
  [[nodiscard]] runtime::PoolChannel& channel() const { return pool_->channel(); }

 private:
  std::shared_ptr<PoolHandle> pool_;
};

class PoolCall final : public PoolWork {
 public:
  PoolCall(PoolHandle& pool, std::uint64_t method)
      : PoolWork(pool), method_(method), key_(pool.key()) {}

  void send(Encoded arguments, const SharedOutcome& outcome, int /*retries*/) override {
    outcome->set_source(channel().weak_from_this());
    was_sent_ = true;
    channel().call(method_, std::move(arguments), key_, outcome);
  }
  void on_held(const SharedOutcome& outcome) override {
    if (was_sent_) channel().take_back(outcome);
    PoolWork::on_held(outcome);
  }
  [[nodiscard]] SharedOutcome congestion() override { return channel().congestion(); }
  [[nodiscard]] const void* key() const override { return &channel(); }
  [[nodiscard]] std::string call_key() const override { return key_.value_or(""); }
  [[nodiscard]] bool is_ordered() const override { return key_.has_value(); }

 private:
  std::uint64_t method_;
  std::optional<std::string> key_;
  bool was_sent_ = false;
};

class PoolConstructor final : public PoolWork {
 public:
  using PoolWork::PoolWork;

  void send(Encoded /*arguments*/, const SharedOutcome& outcome, int /*retries*/) override {
    // Not those that are filled in: an actor that starts later may need a result made again.
    channel().on_arguments(outcome->work()->arguments());
    outcome->succeed({});
  }
  void on_held(const SharedOutcome& outcome) override {
    channel().held_calls().set_constructor(outcome);
    PoolWork::on_held(outcome);
  }
  void on_released(const SharedOutcome& outcome) override {
    PoolWork::on_released(outcome);
    if (const Error* error = outcome->error()) channel().on_no_arguments(*error);
  }
};

}  // namespace

std::shared_ptr<PoolHandle> spawn_pool(const Context& context, const PoolOptions& options,
                                       const char* type, std::span<const MethodName> methods,
                                       ActorEntry entry, Encoded arguments) {
  runtime::PoolSizes sizes(options);
  const ActorOptions each{.resources = options.resources, .env = options.env};
  Encoded unfinished = runtime::has_futures(arguments) ? std::exchange(arguments, {}) : Encoded();
  runtime::check_arguments(unfinished.bytes);
  proto::Spawn spawn =
      runtime::spawn_message(context, each, type, methods, entry, std::move(arguments.bytes));
  spawn.set_awaits_arguments(runtime::has_futures(unfinished));
  auto handle = std::make_shared<PoolHandle>(
      std::make_shared<runtime::PoolChannel>(*context.connection, options, std::move(sizes),
                                             std::move(spawn), std::move(arguments.holds)));
  Connection::Lock lock = handle->lock();
  const std::shared_ptr<Outcome> opening = handle->channel().open();
  lock.unlock();
  await(*opening, {});
  if (runtime::has_futures(unfinished)) {
    static_cast<void>(runtime::send_when_ready(
        *context.connection, std::make_shared<PoolConstructor>(*handle), std::move(unfinished)));
  }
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
  const std::optional<std::string>& key = pool.key();
  Connection& connection = pool.channel().connection();
  if (!runtime::has_futures(arguments) &&
      !(key && runtime::has_earlier_calls(connection, &pool.channel(), *key))) {
    return pool.channel().call(method, std::move(arguments), key);
  }
  lock.unlock();
  return runtime::send_when_ready(connection, std::make_shared<PoolCall>(pool, method),
                                  std::move(arguments));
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
  Connection::Lock lock = pool.lock();
  const std::vector<std::shared_ptr<Outcome>> kills = pool.channel().kill();
  lock.unlock();
  runtime::await_kills(kills);
}

}  // namespace tuned::detail
