#include "runtime/worker/object_backups.hpp"

#include <algorithm>

#include "net/thread.hpp"
#include "runtime/base/log.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/client/objects/object_access.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

constexpr std::chrono::seconds pause_after_a_failed_repair{5};

/// Copies objects among the nodes that the cluster has at its first use.
class ObjectCopier {
 public:
  explicit ObjectCopier(detail::Connection& connection) : connection_(connection) {
    proto::ToHead question;
    question.mutable_list_stores();
    const proto::Reply reply = connection.head().ask(std::move(question));
    for (const proto::Endpoint& store : reply.stores()) targets_.push_back(from_proto(store));
    if (targets_.empty()) return;
    // The first is the head's own, which ends with the head, and so is the last resort.
    last_resort_ = targets_.front().public_key;
    std::ranges::rotate(targets_, targets_.begin() + 1);
    const net::Key home = connection.home_store().public_key;
    std::erase_if(targets_, [&home](const auto& store) { return store.public_key == home; });
  }

  /// Brings the object to this node and a second one, unless `backup` still serves as that. Gives
  /// the key of the second store, or nothing where there is none, or the object is lost already.
  std::string copy(const std::string& id, const std::string& scope, const std::string& backup) {
    if (targets_.empty()) return {};
    const bool is_listed = std::ranges::count(targets_, backup, &net::Endpoint::public_key) > 0;
    if (is_listed && (backup != last_resort_ || targets_.size() == 1)) return backup;
    const std::optional<ObjectBytes> object = bring_home(id, scope);
    if (!object) return {};
    std::optional<Error> refusal;
    for (const net::Endpoint& store : targets_) {
      if (store.public_key == backup) return backup;
      try {
        const auto upload = connection_.store(store)->put(id, scope);
        upload->write(object->bytes.data(), object->bytes.size());
        upload->finish();
        return store.public_key;
      } catch (const Error& error) {
        refusal = error;
      }
    }
    if (refusal) throw Error(*refusal);
    return {};
  }

 private:
  std::optional<ObjectBytes> bring_home(const std::string& id, const std::string& scope) {
    if (live_stores_.empty()) list_live_stores();
    const std::string origin = origin_of(id);
    // The home store gives its own copy whichever store is named, so only misses cost a visit.
    std::stable_partition(
        live_stores_.pointer_begin(), live_stores_.pointer_end(),
        [&origin](const proto::Endpoint* store) { return store->public_key() == origin; });
    return fetch_from_any(connection_, id, scope, live_stores_);
  }

  /// The key of the store in which it was put, where this process has a Ref that says so.
  std::string origin_of(const std::string& id) {
    std::shared_ptr<detail::ObjectHandle> object;  // Its destructor must not run under the lock.
    const detail::Connection::Lock lock = connection_.lock();
    const auto& objects = connection_.tables().objects;
    if (const auto known = objects.find(id); known != objects.end()) object = known->second.lock();
    return object ? ref_of(*object).origin().public_key() : std::string();
  }

  void list_live_stores() {
    proto::ToHead question;
    question.mutable_list_nodes();
    const proto::Reply reply = connection_.head().ask(std::move(question));
    for (const proto::NodeRow& node : reply.nodes()) {
      if (node.alive()) *live_stores_.Add() = node.store();
    }
  }

  detail::Connection& connection_;
  std::vector<net::Endpoint> targets_;
  std::string last_resort_;
  StoreList live_stores_;
};

}  // namespace

void ObjectBackups::start(const HandleList& arguments, const HandleList& state) {
  const std::lock_guard lock(mutex_);
  arguments_ = arguments;
  hold_objects_of(state);
  if (!is_covered_) request_repair();
}

void ObjectBackups::cover(const HandleList& state) {
  const std::lock_guard lock(mutex_);
  hold_objects_of(state);
  if (!is_covered_) copy_objects();
}

void ObjectBackups::hold_objects_of(const HandleList& state) {
  if (state.empty() && arguments_.empty() && held_.empty()) return;
  detail::Connection& connection = detail::or_own(nullptr);
  if (!connection.head().may_return()) return;  // A private cluster has one node.
  std::map<std::string, std::shared_ptr<const detail::Hold>> held;
  bool has_new = false;
  for (const HandleList* handles : {&std::as_const(arguments_), &state}) {
    for (const proto::Reference& thing : *handles) {
      if (thing.kind() != proto::Reference::OBJECT) continue;
      const auto known = held_.find(thing.id());
      has_new = has_new || known == held_.end();
      // The hold keeps a repair from putting back an object that has just been freed.
      held[thing.id()] = known != held_.end() ? known->second : connection.references().hold(thing);
    }
  }
  if (!has_new && held.size() == held_.size()) return;
  held_ = std::move(held);
  is_covered_ = false;
  if (!is_watching_) watch_nodes();
}

void ObjectBackups::copy_objects() {
  std::map<std::string, std::string> needed;
  if (!held_.empty()) {
    detail::Connection& connection = detail::or_own(nullptr);
    proto::ToHead question;
    HandleList& objects = *question.mutable_list_contents()->mutable_things();
    for (const auto& [id, hold] : held_) *objects.Add() = hold->thing();
    objects.MergeFrom(connection.head().ask(question).contents());
    ObjectCopier copier(connection);
    for (const proto::Reference& object : objects) {
      std::string& backup = backups_[object.id()];
      needed[object.id()] = backup = copier.copy(object.id(), object.scope(), backup);
    }
  }
  backups_ = std::move(needed);
  is_covered_ = true;
}

void ObjectBackups::watch_nodes() {
  net::start_thread("tuned-backups", [this] { keep_repairing(); }).detach();
  is_watching_ = true;
  HeadLink& head = detail::or_own(nullptr).head();
  proto::ToHead watch;
  watch.set_watch_nodes(net::random_id());
  head.subscribe(watch.watch_nodes(),
                 {.on_message = [this](proto::FromHead& /*change*/) { request_repair(); },
                  .on_lost = [](const Error& /*error*/) {}});
  head.tell(watch);
}

void ObjectBackups::request_repair() {
  const std::lock_guard lock(repair_mutex_);
  needs_repair_ = true;
  repair_requested_.notify_one();
}

void ObjectBackups::keep_repairing() {
  const auto is_requested = [this] { return std::exchange(needs_repair_, false); };
  for (bool has_failed = false;;) {
    if (std::unique_lock lock(repair_mutex_); has_failed) {
      repair_requested_.wait_for(lock, pause_after_a_failed_repair, is_requested);
    } else {
      repair_requested_.wait(lock, is_requested);
    }
    const std::lock_guard lock(mutex_);
    is_covered_ = false;
    try {
      copy_objects();
      has_failed = false;
    } catch (const std::exception& error) {
      log().debug("could not copy a durable actor's object: {}", error.what());
      has_failed = true;  // The next save tries too, and its calls get the error.
    }
  }
}

}  // namespace tuned::runtime
