#include "runtime/store/server/store_server.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <tuned/error.hpp>

#include "net/connect/listener.hpp"
#include "net/relay/relay_server.hpp"
#include "runtime/base/descriptors.hpp"
#include "runtime/base/thread_pool.hpp"
#include "runtime/store/objects/object_mover.hpp"
#include "runtime/store/server/store_session.hpp"

namespace tuned::runtime {
namespace {

using store::ThreadPool;

/// Far more than a StoreClient ever has under way.
constexpr std::size_t max_waiting_bytes = 64 * chunk_bytes;
constexpr std::size_t request_overhead_bytes = 128;
/// The link's own, and that of the object or file that it carries.
constexpr unsigned descriptors_of_a_link = 2;
/// So that a node with little memory for objects can still run work with many files.
constexpr std::uint64_t min_bytes_for_pins = std::uint64_t{64} << 20U;

}  // namespace

struct StoreServer::State {
  /// One link's requests on their way from the loop to the thread pool.
  struct Visitor {
    std::string user;
    Charge descriptors;
    store::StoreSession session;
    std::atomic<std::size_t> waiting_bytes = 0;

    Visitor(store::Holdings& holdings, std::string name, std::shared_ptr<net::Link> link)
        : user(std::move(name)), session(holdings, user, std::move(link)) {}
  };

  /// A descriptor that came with a request, while that waits for its turn.
  struct Enclosure {
    Enclosure(net::Fd received, const std::string& user) {
      try {
        if (received) charge = take_descriptors(user, 1, DescriptorUse::link);
        fd = std::move(received);
      } catch (const Error& error) {
        refusal = error;
      }
    }

    net::Fd fd;
    Charge charge;
    std::optional<Error> refusal;
  };

  net::KeyPair keys = net::KeyPair::generate();
  std::stop_source stop;
  store::Holdings holdings;
  net::LoopThread thread{"tuned-store"};
  std::unique_ptr<net::Listener> listener;
  std::map<std::shared_ptr<net::Link>, std::string>
      users;  ///< Of each link. For the loop's thread.
  std::shared_ptr<const net::Endpoint> relay;
  std::shared_ptr<ThreadPool::Strand> cleaning = std::make_shared<ThreadPool::Strand>();
  store::ObjectMover mover{holdings.objects, holdings.fetcher};
  std::shared_ptr<ThreadPool::Strand> moving = std::make_shared<ThreadPool::Strand>();
  /// For objects, whose memory should not wait for the removal of a large folder.
  std::shared_ptr<ThreadPool::Strand> freeing = std::make_shared<ThreadPool::Strand>();
  std::mutex forgotten_mutex;
  std::set<std::string> forgotten;
  ThreadPool thread_pool;  // Last, since its tasks use the rest.

  State(const std::filesystem::path& folder, Options& options)
      : holdings{.own_key = keys.public_key,
                 .disk{folder, options.node_name, options.user_disk_bytes,
                       [this](const auto& user) { holdings.limit.evict_unused(user); }},
                 .scratch{folder / "scopes", stop.get_token(), options.on_scope_used,
                          holdings.disk},
                 .limit{folder,
                        options.cache_bytes > 0 ? options.cache_bytes : store::default_cache_bytes,
                        options.on_scope_used},
                 .files{folder / "cache", stop.get_token(),
                        [this](const auto& file) { holdings.limit.on_stored(file); },
                        &holdings.disk},
                 .objects = store::ObjectStore({.spill_folder = folder / "scopes" / ".objects",
                                                .memory_bytes = options.memory_bytes,
                                                .user_memory_bytes = options.user_memory_bytes,
                                                .on_scope_used = std::move(options.on_scope_used),
                                                .stop = stop.get_token()},
                                               holdings.disk),
                 .fetcher = store::Fetcher(options.relay)},
        relay(options.relay) {
    const std::uint64_t memory_bytes =
        options.user_memory_bytes > 0 ? options.user_memory_bytes : options.memory_bytes / 2;
    holdings.limit.pin_quota().set_terms(
        {.what = "of memory for the lists of their work's files on " + options.node_name,
         .remedy = "raise that node's --user-object-memory",
         .is_in_bytes = true,
         .bound = std::max(memory_bytes, min_bytes_for_pins)});
  }

  void listen(const std::string& address) {
    listener = std::make_unique<net::Listener>(
        thread.loop(),
        net::Listener::Options{
            .keys = keys,
            .listen = address,
            .admit =
                [this](const net::Key& key) { return holdings.fetcher.user_of(key).has_value(); },
            .on_link =
                [this](const auto& link, const net::Key& key) {
                  if (const auto user = holdings.fetcher.user_of(key)) welcome(link, *user);
                }});
  }

  bool is_forgotten(const std::string& user) {
    const std::lock_guard lock(forgotten_mutex);
    return forgotten.contains(user);
  }

  /// Deletes a removed user's data. Also runs after each transfer, which may outlast the removal.
  void clear_if_forgotten(const std::string& user) {
    if (!is_forgotten(user)) return;
    holdings.files.remove_user(user);
    holdings.limit.on_user_removed(user);
    holdings.objects.drop_user(user);
    holdings.disk.forget(user);
  }

  void welcome(const std::shared_ptr<net::Link>& link, const std::string& user) {
    if (is_forgotten(user)) return link->close();
    const auto visitor = std::make_shared<Visitor>(holdings, user, link);
    try {
      visitor->descriptors = take_descriptors(user, descriptors_of_a_link, DescriptorUse::link);
    } catch (const Error& refusal) {
      visitor->session.decline(refusal);  // As the answer to its first request.
      return link->close();
    }
    users[link] = user;
    const auto strand = std::make_shared<ThreadPool::Strand>();
    const auto on_frame = [this, link, visitor, strand](net::Frame frame) {
      const std::size_t cost = frame.bytes.size() + request_overhead_bytes;
      visitor->waiting_bytes += cost;
      if (visitor->waiting_bytes > max_waiting_bytes) {
        link->close();
        users.erase(link);
        return;
      }
      thread_pool.run(strand,
                      [this, visitor, cost, bytes = std::string(frame.bytes),
                       enclosed = std::make_shared<Enclosure>(std::move(frame.fd), visitor->user)] {
                        if (enclosed->refusal) {
                          visitor->session.decline(*enclosed->refusal);
                        } else if (!stop.stop_requested() && !is_forgotten(visitor->user)) {
                          visitor->session.serve(bytes, std::move(enclosed->fd));
                          clear_if_forgotten(visitor->user);
                        }
                        visitor->waiting_bytes -= cost;
                      });
    };
    link->start(
        {.on_frame = on_frame,
         .on_close = [this, link](const net::CloseReason& /*reason*/) { users.erase(link); }});
  }
};

StoreServer::StoreServer(Options options)
    : state_(std::make_unique<State>(std::filesystem::absolute(options.state), options)) {
  try {
    state_->thread.call([&] { state_->listen(options.listen); });
  } catch (const std::runtime_error& error) {
    throw Error(ErrorCode::invalid_argument, error.what());
  }
}

StoreServer::~StoreServer() {
  state_->stop.request_stop();
  cancel_fetches();
  state_->thread.join();
  state_->listener.reset();
}

const net::Endpoint& StoreServer::endpoint() const { return state_->listener->endpoint(); }

void StoreServer::admit(const std::string& user, const net::KeyPair& keys) {
  state_->holdings.fetcher.admit(user, keys);
  const std::lock_guard lock(state_->forgotten_mutex);
  state_->forgotten.erase(user);
}

void StoreServer::forget(const std::string& user) {
  State& state = *state_;
  state.holdings.fetcher.forget(user);
  {
    const std::lock_guard lock(state.forgotten_mutex);
    state.forgotten.insert(user);
  }
  state.thread.call([&] {
    std::erase_if(state.users, [&user](const auto& entry) {
      if (entry.second == user) entry.first->close();
      return entry.second == user;
    });
  });
  state.thread_pool.run(state.cleaning, [&state, user] { state.clear_if_forgotten(user); });
}

void StoreServer::answer_call(const std::string& user, const net::Key& pass) {
  State& state = *state_;
  if (!state.relay) return;
  state.thread.loop().post([&state, user, pass] {
    state.welcome(net::answer_call(state.thread.loop(), *state.relay, pass), user);
  });
}

std::filesystem::path StoreServer::scope_folder(const std::string& user, const std::string& scope) {
  return state_->holdings.scratch.make_folder(user, scope);
}

void StoreServer::drop_scope(const std::string& scope) {
  state_->thread_pool.run(
      state_->cleaning,
      [objects = state_->holdings.objects.drop_scope(scope)]() mutable { objects.reset(); });
  drop_files(scope);
}

void StoreServer::drop_files(const std::string& scope) {
  state_->thread_pool.run(state_->cleaning, [&holdings = state_->holdings, scope] {
    holdings.scratch.remove_scope(scope);
    holdings.limit.release(scope);
  });
}

void StoreServer::drop_objects(const std::string& user,
                               const google::protobuf::RepeatedPtrField<std::string>& ids) {
  state_->thread_pool.run(state_->freeing, [&objects = state_->holdings.objects, user, ids] {
    for (const std::string& id : ids) objects.drop(user, id);
  });
}

bool StoreServer::holds_objects() { return state_->holdings.objects.has_originals(); }

void StoreServer::refuse_objects() { state_->holdings.objects.refuse_originals(); }

void StoreServer::move_objects(std::vector<net::Endpoint> stores,
                               std::function<void(bool)> on_end) {
  state_->thread_pool.run(state_->moving, [&mover = state_->mover, where = std::move(stores),
                                           tell = std::move(on_end)] { tell(mover.move(where)); });
}

store::CacheLimit& StoreServer::cache_limit() { return state_->holdings.limit; }

store::DiskQuota& StoreServer::disk_quota() { return state_->holdings.disk; }

void StoreServer::set_shared(bool is_shared) {
  state_->holdings.disk.set_shared(is_shared);
  state_->holdings.objects.set_shared(is_shared);
  state_->holdings.limit.pin_quota().set_shared(is_shared);
}

void StoreServer::pin_files(const std::string& user, const std::string& scope,
                            const google::protobuf::RepeatedPtrField<proto::File>& files) {
  state_->holdings.pin(user, scope, files);
}

std::filesystem::path StoreServer::fetch_file(const std::string& user, const proto::File& file,
                                              const net::Endpoint& origin) {
  store::Holdings& holdings = state_->holdings;
  std::optional<std::filesystem::path> path = holdings.files.find(user, file);
  if (!path && holdings.is_elsewhere(origin)) {
    holdings.fetcher.fetch(user, "file " + file.hash(), origin, [&](StoreClient& client) {
      if (holdings.files.find(user, file)) return;  // Another fetch has just ended.
      const auto intake = holdings.files.receive(user, file);
      client.read_file(file, [&](std::string_view chunk) { intake->write(chunk); });
      intake->finish();
    });
    state_->clear_if_forgotten(user);
    path = holdings.files.find(user, file);
  }
  if (path) return *path;
  throw Error(ErrorCode::not_found, "the file " + file.name() + " has not been sent to this node");
}

void StoreServer::cancel_fetches() { state_->holdings.fetcher.cancel(); }

}  // namespace tuned::runtime
