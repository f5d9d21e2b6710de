#include <algorithm>
#include <atomic>
#include <thread>

#include "net/thread.hpp"
#include "runtime/base/log.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/client/objects/object_access.hpp"
#include "runtime/client/objects/object_copies.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::detail {

namespace {

proto::Reference reference_to(const proto::ObjectRef& ref) {
  proto::Reference object;
  object.set_id(ref.id());
  object.set_scope(ref.scope());
  *object.mutable_made() = ref.made();
  return object;
}

}  // namespace

class ObjectHandle {
 public:
  /// Where `owned`, the object is freed with this handle, unless the handle is sent. `holds` keep
  /// alive the handles inside an inline value, or else the object that this process has put.
  ObjectHandle(Connection& connection, proto::ObjectRef ref, bool owned, Holds holds = {})
      : connection_(connection), ref_(std::move(ref)), owned_(owned), holds_(std::move(holds)) {
    // A short string keeps its bytes inside itself, where they are not aligned.
    if (ref_.has_value()) ref_.mutable_value()->reserve(sizeof(std::string));
  }
  ObjectHandle(const ObjectHandle&) = delete;
  ObjectHandle& operator=(const ObjectHandle&) = delete;

  ~ObjectHandle() {
    if (ref_.has_value() || connection_.is_inherited()) return;
    if (owned_) {
      runtime::ObjectCopies* copies = connection_.copies();
      const auto place = copies != nullptr ? copies->drop(ref_.id()) : std::nullopt;
      connection_.store(place.value_or(runtime::from_proto(ref_.origin())))->drop(ref_.id());
      value_.reset();  // Its destructor may still look at the bytes.
      connection_.recent_memory().on_freed(ref_.id());
    }
    const Connection::Lock lock = connection_.lock();
    auto& objects = connection_.tables().objects;
    const auto listed = objects.find(ref_.id());
    if (listed != objects.end() && listed->second.expired()) objects.erase(listed);
  }

  /// Where `is_direct`, a fetch leaves no copy in this process's home store.
  std::string_view bytes(bool is_direct = false) {
    if (ref_.has_value()) return ref_.value();
    const std::lock_guard lock(mutex_);
    if (!stored_) stored_ = fetch(is_direct);
    return stored_->bytes;
  }

  const void* value(std::shared_ptr<const void> (*decode)(std::string_view, Connection*)) {
    const std::lock_guard lock(mutex_);
    if (!value_) value_ = decode(bytes(), &connection_);
    return value_.get();
  }

  void share(Holds& holds) {
    holds.insert(holds.end(), holds_.begin(), holds_.end());
    if (ref_.has_value()) return;
    runtime::ReferenceCounter& references = connection_.references();
    if (holds_.empty()) return holds.push_back(references.hold(reference_to(ref_)));
    if (!owned_.exchange(false)) return;
    connection_.recent_memory().on_exported(ref_.id());
    if (ref_.has_copy()) references.follow(holds_.front()->thing());
    references.announce(*holds_.front());
  }

  /// Whether a store that fetch() would try has the object. None of its bytes travel.
  bool is_in_a_store() {
    const auto has_it = [this](const net::Endpoint& store) {
      try {
        return connection_.store(store)->has_object(ref_.id());
      } catch (const Error&) {
        return false;
      }
    };
    if (has_it(connection_.home_store()) || has_it(runtime::from_proto(ref_.origin()))) return true;
    const proto::Reply reply = list_stores();
    return std::ranges::any_of(reply.stores(), [&has_it](const proto::Endpoint& store) {
      return has_it(runtime::from_proto(store));
    });
  }

  [[nodiscard]] const proto::ObjectRef& ref() const { return ref_; }

 private:
  runtime::ObjectBytes fetch(bool is_direct) {
    constexpr int max_tries = 6;
    net::Endpoint origin = runtime::from_proto(ref_.origin());
    for (int tries = 1;; ++tries) {
      try {
        return connection_.store(is_direct ? origin : connection_.home_store())
            ->get({ref_.id(), ref_.scope(), origin});
      } catch (const Error& error) {
        // Another store may listen where the lost one did, and refuse its key.
        const bool is_lost =
            error.code() == ErrorCode::unavailable || error.code() == ErrorCode::permission_denied;
        if (!is_lost) throw;
        const std::optional<net::Endpoint> again = tries < max_tries ? ask_creator() : std::nullopt;
        if (!again) {
          if (std::optional<runtime::ObjectBytes> moved = fetch_moved()) return std::move(*moved);
          throw Error(ErrorCode::unavailable,
                      "the object " + ref_.id() + " was lost with its node: " + error.what());
        }
        if (again->public_key == origin.public_key) {
          std::this_thread::sleep_for(tries * std::chrono::milliseconds(100));
        }
        origin = *again;
      }
    }
  }

  proto::Reply list_stores() {
    proto::ToHead question;
    question.mutable_list_stores();
    return connection_.head().exchange(std::move(question), {});
  }

  /// Tries the other stores, to which a draining node may have moved the object.
  std::optional<runtime::ObjectBytes> fetch_moved() {
    const proto::Reply reply = list_stores();
    return runtime::fetch_from_any(connection_, ref_.id(), ref_.scope(), reply.stores());
  }

  /// Asks for the store where the object's creator has put it again. Waits while the head is away.
  std::optional<net::Endpoint> ask_creator() {
    if (!ref_.has_copy()) return std::nullopt;
    proto::ToHead question;
    question.mutable_find_object()->set_id(ref_.id());
    question.mutable_find_object()->set_scope(ref_.scope());
    const proto::Reply reply = connection_.head().exchange(std::move(question), {});
    if (reply.has_failure()) {
      const Error error = runtime::from_proto(reply.failure());
      if (error.code() == ErrorCode::limit_exceeded) throw Error(error);
    }
    return reply.has_store() ? std::optional(runtime::from_proto(reply.store())) : std::nullopt;
  }

  Connection& connection_;
  proto::ObjectRef ref_;
  std::atomic<bool> owned_;
  Holds holds_;
  std::recursive_mutex mutex_;
  std::optional<runtime::ObjectBytes> stored_;
  std::shared_ptr<const void> value_;
};

namespace {

// Up to here a value travels inside its Ref, which costs less than a visit to the store.
constexpr std::size_t max_inline_bytes = std::size_t{16} << 10U;
constexpr std::size_t min_overlapped_bytes = std::size_t{8} << 20U;
// So that a worker that runs task after task on the same objects decodes them once.
constexpr std::size_t objects_kept_between_tasks = 4;

class ObjectSink final : public Sink {
 public:
  explicit ObjectSink(const Context& context) : context_(context) {}

  void write(const void* data, std::size_t size) override {
    if (!upload_ && small_.size() + size <= max_inline_bytes) {
      small_.append(static_cast<const char*>(data), size);
      return;
    }
    if (!upload_) begin_upload();
    pass_on({static_cast<const char*>(data), size});
  }

  proto::ObjectRef finish() {
    if (upload_) {
      upload_->finish();
      ref_.set_has_copy(copy_ && copy_->finish());
      if (ref_.has_copy()) {
        context_.connection->copies()->add(
            ref_.id(), {ref_.scope(), runtime::from_proto(ref_.origin()), std::move(copy_)});
      }
    } else {
      ref_.set_value(std::move(small_));
    }
    return std::move(ref_);
  }

 private:
  void begin_upload() {
    Connection& connection = *context_.connection;
    const net::Endpoint home = connection.home_store();
    ref_.set_id(net::random_id());
    ref_.set_scope(connection.scope_of(context_));
    *ref_.mutable_origin() = runtime::to_proto(home);
    upload_ = connection.store(home)->put(ref_.id(), ref_.scope(), &connection.recent_memory());
    if (runtime::ObjectCopies* copies = connection.copies()) {
      copy_ = std::make_shared<runtime::ObjectCopies::Copy>(*copies);
    }
    pass_on(small_);
  }

  void pass_on(std::string_view bytes) {
    ref_.set_size(ref_.size() + bytes.size());
    const auto write_to = [&](std::size_t target) {
      if (target == 0) upload_->write(bytes.data(), bytes.size());
      if (target == 1 && copy_) copy_->write(bytes);
    };
    // Or the link would stand idle while the backup is written.
    if (copy_ && bytes.size() >= min_overlapped_bytes) return net::side_by_side(2, 2, write_to);
    write_to(0);
    write_to(1);
  }

  const Context& context_;
  std::string small_;
  proto::ObjectRef ref_;
  std::unique_ptr<runtime::StoreClient::Upload> upload_;
  std::shared_ptr<runtime::ObjectCopies::Copy> copy_;
};

/// Returns this process's handle for that object, or a new one. The handle counts no reference, so
/// a worker's cache of recent objects keeps none from being freed.
std::shared_ptr<ObjectHandle> look_up(Connection& own, proto::ObjectRef ref) {
  std::shared_ptr<ObjectHandle> evicted;  // Its value's destructor must not run under the lock.
  const Connection::Lock lock = own.lock();
  std::weak_ptr<ObjectHandle>& listed = own.tables().objects[ref.id()];
  if (std::shared_ptr<ObjectHandle> known = listed.lock()) return known;
  auto object = std::make_shared<ObjectHandle>(own, std::move(ref), false);
  listed = object;
  if (own.worker() != nullptr && !own.worker()->setup().has_actor()) {
    auto& recent = own.tables().recent_objects;
    recent.push_back(object);
    own.references().follow(reference_to(object->ref()));
    if (recent.size() > objects_kept_between_tasks) {
      evicted = std::move(recent.front());
      recent.pop_front();
      own.references().unfollow(evicted->ref().id());
    }
  }
  return object;
}

}  // namespace

std::shared_ptr<ObjectHandle> put_object(const Context& context,
                                         const std::function<void(Sink&)>& encode) {
  ObjectSink sink(context);
  encode(sink);
  Connection& connection = *context.connection;
  proto::ObjectRef ref = sink.finish();
  Holds holds = std::move(sink.holds());
  if (ref.has_value()) {
    runtime::list_handles(holds, *ref.mutable_handles());
  } else {
    holds = {connection.references().make(reference_to(ref), holds)};
    *ref.mutable_made() = holds.front()->thing().made();
  }
  return std::make_shared<ObjectHandle>(connection, std::move(ref), true, std::move(holds));
}

std::string_view object_bytes(ObjectHandle& object) { return object.bytes(); }

const void* object_value(ObjectHandle& object,
                         std::shared_ptr<const void> (*decode)(std::string_view, Connection*)) {
  return object.value(decode);
}

void fetch_argument(ObjectHandle& object) {
  try {
    static_cast<void>(object.bytes());
  } catch (const Error& error) {
    if (!runtime::means_lost(error)) throw;
    throw runtime::LostArgument(error, object.ref().id());
  }
}

void hold_handle(ObjectHandle& object, Holds& holds) { object.share(holds); }

std::string export_handle(ObjectHandle& object) { return object.ref().SerializeAsString(); }

std::shared_ptr<ObjectHandle> import_object(Connection* connection, std::string_view bytes) {
  Connection& own = or_own(connection);
  const bool is_input = bytes.starts_with(runtime::mark_of_input);
  if (is_input) bytes.remove_prefix(1);
  proto::ObjectRef ref;
  if (!runtime::parse(bytes, ref))
    throw Error(ErrorCode::invalid_argument, "a Ref cannot be read.");
  if (ref.has_value()) {
    Holds holds = ref.handles().empty() ? Holds() : own.references().hold(ref.handles());
    return std::make_shared<ObjectHandle>(own, std::move(ref), false, std::move(holds));
  }
  struct Held {
    std::shared_ptr<const Hold> hold;
    std::shared_ptr<ObjectHandle> object;
  };
  const auto held = std::make_shared<Held>();
  held->hold = own.references().hold(reference_to(ref));
  held->object = look_up(own, std::move(ref));
  if (is_input && !held->object->is_in_a_store()) fetch_argument(*held->object);
  return {held, held->object.get()};
}

}  // namespace tuned::detail

const tuned::proto::ObjectRef& tuned::runtime::ref_of(const detail::ObjectHandle& object) {
  return object.ref();
}

void tuned::runtime::fetch_directly(detail::ObjectHandle& object) {
  static_cast<void>(object.bytes(true));
}

std::optional<tuned::runtime::ObjectBytes> tuned::runtime::fetch_from_any(
    detail::Connection& connection, const std::string& id, const std::string& scope,
    const StoreList& stores) {
  for (const proto::Endpoint& store : stores) {
    try {
      return connection.store(connection.home_store())->get({id, scope, from_proto(store)});
    } catch (const Error& error) {
      if (error.code() == ErrorCode::limit_exceeded) throw;
    }
  }
  return std::nullopt;
}

void tuned::runtime::forget_object(detail::Connection& connection, const std::string& id) {
  if (ObjectCopies* copies = connection.copies()) copies->drop(id);
  std::shared_ptr<detail::ObjectHandle> evicted;  // As in look_up().
  const detail::Connection::Lock lock = connection.lock();
  auto& recent = connection.tables().recent_objects;
  const auto object =
      std::ranges::find_if(recent, [&id](const auto& kept) { return kept->ref().id() == id; });
  if (object == recent.end()) return;
  evicted = std::move(*object);
  recent.erase(object);
}

void tuned::runtime::find_object(detail::Connection& connection, const proto::LostObject& lost) {
  proto::ToHead answer;
  *answer.mutable_object_found() = lost;
  ObjectCopies* copies = connection.copies();
  if (const auto entry = copies != nullptr ? copies->find(lost.id()) : std::nullopt) {
    net::Endpoint place = entry->store;
    try {
      if (const net::Endpoint home = connection.home_store(); home.public_key != place.public_key) {
        const auto upload = connection.store(home)->put(lost.id(), entry->scope);
        entry->copy->read(
            [&](std::string_view piece) { upload->write(piece.data(), piece.size()); });
        upload->finish();
        copies->on_moved(lost.id(), place = home);
      }
    } catch (const std::exception& error) {
      log().debug("could not put an object again: {}", error.what());  // The reader asks again.
    }
    *answer.mutable_object_found()->mutable_store() = to_proto(place);
  }
  connection.head().tell(answer);
}
