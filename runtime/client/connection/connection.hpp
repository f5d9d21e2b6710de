#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>

#include "runtime/base/thread_pool.hpp"
#include "runtime/client/connection/head_link.hpp"
#include "runtime/client/connection/launches.hpp"
#include "runtime/client/connection/reference_counter.hpp"
#include "runtime/client/connection/this_worker.hpp"
#include "runtime/extension/context.hpp"
#include "runtime/extension/services.hpp"
#include "runtime/store/client/recent_memory.hpp"
#include "runtime/store/client/store_client.hpp"

namespace tuned::runtime {
class ActorChannel;
struct Flow;
class ObjectCopies;
class Observer;
class TaskQueue;
class TaskShapes;
class WorkerLink;

/// Describes, for listings, a scope that starts now.
[[nodiscard]] proto::About about(const std::string& name, const std::string& place);
/// The program's side of dial_service().
void serve_tunnel(detail::Connection& connection, const proto::Tunnel& open);
/// Drops what this process keeps of an object that has been freed: a program's copy, or a worker's
/// decoded value. It may run the user's destructors, so it is not for the connection's loop.
void forget_object(detail::Connection& connection, const std::string& id);

/// Puts an object again if its store is gone, and tells the head where it is. It may wait.
void find_object(detail::Connection& connection, const proto::LostObject& lost);
}  // namespace tuned::runtime

namespace tuned::detail {

class ChannelHandle;

/// This process's connection to one cluster. It lives as long as the process, so that handles may
/// be destroyed at any time. It is defined in runtime/client, since it starts and ends all parts.
///
/// One lock guards all of the client's state. Users' threads take it to send, and the thread that
/// runs the loop takes it to receive; nobody waits for an answer while holding it.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Lock = std::unique_lock<std::recursive_mutex>;

  /// What the parts of the client keep here, each under the lock.
  struct Tables {
    std::unordered_map<std::string, std::shared_ptr<runtime::ActorChannel>> actors;
    std::unordered_map<std::string, std::shared_ptr<runtime::TaskQueue>> task_queues;
    std::unordered_map<std::string, std::shared_ptr<runtime::WorkerLink>> workers;
    std::unordered_map<std::string, std::weak_ptr<ObjectHandle>> objects;
    std::deque<std::shared_ptr<ObjectHandle>> recent_objects;
    std::multiset<std::string> waits;               ///< One for each CpuLoan: its actor, or "".
    std::map<const void*, proto::Blocked> blocked;  ///< By CpuLoan.
    std::set<std::string> polled;                   ///< Those of `waits` that stand for polling.
    std::unordered_map<std::string, std::weak_ptr<ChannelHandle>> channels;
    /// Those that an outcome's end concerns, until notify_observers().
    std::deque<std::weak_ptr<runtime::Observer>> observers_due;
    bool will_notify = false;  ///< Somebody is about to call notify_observers().
  };

  /// Starts a job. Throws where the head cannot be reached, or refuses.
  Connection(net::Endpoint head, net::KeyPair keys);
  /// Connects a worker to the cluster that started it.
  Connection(runtime::ThisWorker& worker);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// Delivers its calls, ends the job, and waits briefly for its workers' last output.
  void leave();
  /// Whether leave() has ended the job on a cluster that goes on.
  [[nodiscard]] bool has_left() const { return has_left_; }

  [[nodiscard]] Lock lock() { return Lock(mutex_); }
  [[nodiscard]] net::Loop& loop() { return thread_.loop(); }
  [[nodiscard]] runtime::HeadLink& head() { return head_; }
  [[nodiscard]] runtime::ReferenceCounter& references() { return references_; }
  [[nodiscard]] Tables& tables() { return tables_; }
  [[nodiscard]] runtime::Flow& flow() { return *flow_; }
  [[nodiscard]] runtime::Launches& launches() { return launches_; }
  [[nodiscard]] runtime::TaskShapes& task_shapes() { return *task_shapes_; }
  [[nodiscard]] runtime::store::RecentMemory& recent_memory() { return recent_memory_; }
  /// Null in a worker, and on a private cluster, whose objects cannot be lost before their creator.
  [[nodiscard]] runtime::ObjectCopies* copies() { return copies_.get(); }
  /// Null unless this is a worker's connection to its own cluster.
  [[nodiscard]] runtime::ThisWorker* worker() const { return worker_; }
  [[nodiscard]] const net::KeyPair& user_keys() const { return user_keys_; }
  /// Under the lock.
  [[nodiscard]] std::uint64_t next_call_id() { return ++last_call_id_; }

  void set_view_of(runtime::ViewOf view_of) { view_of_ = view_of; }

  /// Runs `work`, which may wait and must not throw, on a thread that does nothing else meanwhile.
  void run_aside(std::function<void()> work);

  /// Call it after sending a call, without the lock. Now and then it reads the answers that have
  /// come, which keeps the connection's thread off a core that a worker needs.
  void keep_up();
  /// True in a process that was forked after connecting, whose handles must free nothing.
  [[nodiscard]] bool is_inherited() const { return ::getpid() != process_; }

  /// The scope that owns what `context` makes now.
  [[nodiscard]] std::string scope_of(const Context& context) const;

  /// Adds the head's relay to a worker's or store's endpoint, for when no direct link works.
  [[nodiscard]] net::Endpoint route_to(net::Endpoint endpoint) const;
  /// Where this process puts objects and code: on its own node, or else on the head's. May wait.
  [[nodiscard]] net::Endpoint home_store();
  [[nodiscard]] std::shared_ptr<runtime::StoreClient> store(const net::Endpoint& endpoint);

 private:
  void count_references_as(const std::string& process);
  void give_view(const proto::Snapshot& snapshot);

  const pid_t process_ = ::getpid();
  const std::unique_ptr<runtime::TaskShapes> task_shapes_;
  const std::unique_ptr<runtime::ObjectCopies> copies_;
  const std::unique_ptr<runtime::Flow> flow_;
  std::atomic<runtime::ViewOf> view_of_ = nullptr;
  std::recursive_mutex mutex_;
  net::LoopThread thread_{"tuned-client"};
  std::shared_ptr<const net::Endpoint> relay_;
  runtime::HeadLink head_;
  runtime::ReferenceCounter references_{*this};
  runtime::ThisWorker* worker_ = nullptr;
  std::string job_;
  net::KeyPair user_keys_;
  std::optional<net::Endpoint> home_store_;
  std::map<net::Key, std::shared_ptr<runtime::StoreClient>> stores_;
  runtime::Launches launches_;
  runtime::store::RecentMemory recent_memory_{thread_.loop()};
  Tables tables_;
  std::uint64_t last_call_id_ = 0;
  std::atomic<unsigned> calls_ = 0;
  std::atomic<bool> has_left_ = false;
  std::shared_ptr<runtime::store::ThreadPool::Strand> object_work_ =
      std::make_shared<runtime::store::ThreadPool::Strand>();
  std::shared_ptr<runtime::store::ThreadPool::Strand> snapshots_ =
      std::make_shared<runtime::store::ThreadPool::Strand>();
  runtime::store::ThreadPool thread_pool_;  // Last, since its tasks use the rest.
};

/// `connection`, or where that is null, the one that connect() gives.
[[nodiscard]] Connection& or_own(Connection* connection);

}  // namespace tuned::detail
