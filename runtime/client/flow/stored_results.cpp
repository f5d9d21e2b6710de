// A large result's way into its node's store, and from there to a caller that wants it.
#include "runtime/client/flow/stored_results.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <tuned/cluster.hpp>

#include "runtime/client/connection/call_limit.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/client/flow/flow.hpp"
#include "runtime/client/objects/object_access.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

using Deadline = std::chrono::steady_clock::time_point;

/// A transfer that takes longer than this, or than a slow network would, has stalled.
std::chrono::milliseconds usual_transfer_time(std::uint64_t bytes) {
  constexpr std::uint64_t slow_bytes_per_ms = 10'000;
  return std::chrono::seconds(1) + std::chrono::milliseconds(bytes / slow_bytes_per_ms);
}

detail::Limit limit_until(Deadline deadline) {
  if (deadline == Deadline::max()) return std::nullopt;
  return deadline - std::chrono::steady_clock::now();
}

void fetch_result(detail::Connection& connection, StoredResult& result) {
  const auto object = detail::import_object(&connection, result.ref.SerializeAsString());
  // A program's home store is the head's, through which no bulk should pass without need.
  if (connection.worker() == nullptr) fetch_directly(*object);
  static_cast<void>(detail::object_bytes(*object));
  const detail::Connection::Lock lock = connection.lock();
  if (!result.object) result.object = object;
}

/// Fetches on another thread, which goes on after the deadline.
void fetch_result_until(detail::Connection& connection, const std::shared_ptr<StoredResult>& result,
                        Deadline deadline, bool may_overrun) {
  detail::Connection::Lock lock = connection.lock();
  if (!result->fetch) {
    result->fetch = std::make_shared<detail::Outcome>(connection, std::weak_ptr<Source>());
    result->fetch_due = std::chrono::steady_clock::now() + usual_transfer_time(result->ref.size());
    connection.run_aside([&connection, result, fetch = result->fetch] {
      try {
        fetch_result(connection, *result);
        fetch->succeed({});
      } catch (const Error& error) {
        fetch->fail(error);
      } catch (const std::exception& error) {
        fetch->fail({ErrorCode::failed, error.what()});
      }
    });
  }
  const std::shared_ptr<detail::Outcome> fetch = result->fetch;
  if (may_overrun) deadline = std::max(deadline, result->fetch_due);
  lock.unlock();
  detail::await_all(std::array{fetch.get()}, limit_until(deadline));
  lock.lock();
  if (result->fetch == fetch) result->fetch.reset();  // After a failure, the next get() tries anew.
  static_cast<void>(fetch->value());
}

/// As set_result() does with a large one. Throws Error.
void put_result(const detail::Context& context, proto::Answer& answer, std::string_view value,
                detail::Holds& holds) {
  const auto object = detail::put_object(context, [&](detail::Sink& sink) {
    sink.write(value.data(), value.size());
    sink.holds() = holds;
  });
  holds.clear();
  detail::hold_handle(*object, holds);
  answer.set_value(detail::export_handle(*object));
  answer.set_is_stored(true);
}

/// Puts what `value` gives, on another thread and so without the lock. `maker` names what made it.
std::shared_ptr<detail::Outcome> store_aside(detail::Connection& connection,
                                             std::function<std::string_view()> value,
                                             detail::Holds holds, const char* maker) {
  auto copy = std::make_shared<detail::Outcome>(connection, std::weak_ptr<Source>());
  connection.run_aside(
      [&connection, value = std::move(value), contents = std::move(holds), maker, copy] {
        const std::string failed = "a large argument cannot be stored: ";
        try {
          detail::Context context;
          context.connection = connection.shared_from_this();
          proto::Answer answer;
          detail::Holds held = contents;
          put_result(context, answer, value(), held);
          list_handles(held, *answer.mutable_handles());
          copy->settle(answer, maker, "its caller's node");
        } catch (const Error& error) {
          copy->fail({error.code(), failed + error.what()});
        } catch (const std::exception& error) {
          copy->fail({ErrorCode::failed, failed + error.what()});
        }
      });
  return copy;
}

}  // namespace

std::shared_ptr<detail::Outcome> stored_copy_of(const std::shared_ptr<detail::Outcome>& result) {
  std::shared_ptr<detail::Outcome>& shared = result->stored_copy();
  if (shared && (!shared->has_ended() || shared->error() == nullptr)) return shared;
  shared = store_aside(
      result->connection(), [result] { return result->value(); }, result->holds(),
      "a continuation");
  return shared;
}

std::shared_ptr<detail::Outcome> store_again(detail::Connection& connection,
                                             const StoredResult& lost) {
  if (!lost.object) return nullptr;
  detail::Holds holds;  // The lost object keeps the handles in the value alive.
  detail::hold_handle(*lost.object, holds);
  const auto value = [object = lost.object] { return detail::object_bytes(*object); };
  return store_aside(connection, value, std::move(holds), "a get()");
}

void set_result(proto::Answer& answer, std::string value, detail::Holds& holds) {
  if (value.size() > max_small_bytes) {
    try {
      const Cluster cluster = connect();
      return put_result(*detail::Access::of(cluster), answer, value, holds);
    } catch (const Error& error) {
      // Where the store has no room, the result can still go straight to the caller.
      if (too_large("result", value.size())) {
        *answer.mutable_failure() =
            failure(error.code(), std::string("its result cannot be stored: ") + error.what());
        return;
      }
    }
  }
  if (!value.empty()) answer.set_value(std::move(value));
}

std::string_view stored_value(detail::Outcome& outcome, Deadline deadline, bool had_ended) {
  detail::Connection& connection = outcome.connection();
  // Each successor lives as long as the outcome before it.
  for (detail::Outcome* current = &outcome;;) {
    const std::shared_ptr<StoredResult>& result = current->stored();
    if (!result) return current->value();
    detail::Connection::Lock lock = connection.lock();
    const bool is_here = result->object != nullptr;
    detail::Outcome* const successor = result->successor.get();
    lock.unlock();
    if (is_here) return detail::object_bytes(*result->object);
    if (successor != nullptr) {
      had_ended = had_ended && successor->has_ended();
      detail::await_all(std::array{successor}, limit_until(deadline));
      current = successor;
      continue;
    }
    try {
      deadline == Deadline::max() ? fetch_result(connection, *result)
                                  : fetch_result_until(connection, result, deadline, had_ended);
    } catch (const Error& error) {
      if (!means_lost(error)) throw;
      lock.lock();
      if (!connection.flow().lineage.remake(*result)) throw lost_result(*result);
    }
  }
}

}  // namespace tuned::runtime
