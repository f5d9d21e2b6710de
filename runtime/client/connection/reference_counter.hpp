#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <tuned/detail/bridge.hpp>

#include "net/loop.hpp"
#include "runtime/client/connection/reference_counts.hpp"

namespace tuned::runtime {

using HandleList = google::protobuf::RepeatedPtrField<proto::Reference>;

/// Keeps a connection's ReferenceCounts, and sends their reports to the head. For any thread, with
/// or without the connection's lock. Only make() ever waits for the head.
class ReferenceCounter {
 public:
  using Kind = ReferenceCounts::Await::Kind;

  explicit ReferenceCounter(detail::Connection& connection) : connection_(connection) {}

  /// Before first use. `on_freed` gets the objects that were followed, and must not wait.
  void start(std::string process, std::function<void(const std::string& id)> on_freed);
  [[nodiscard]] const std::string& process() const { return counts_.process(); }

  [[nodiscard]] std::shared_ptr<const detail::Hold> hold(proto::Reference thing);
  [[nodiscard]] detail::Holds hold(const HandleList& things);
  /// For a new object. Where it has `contents`, this waits until the head knows them, and throws
  /// where the head is lost.
  [[nodiscard]] std::shared_ptr<const detail::Hold> make(proto::Reference object,
                                                         const detail::Holds& contents);
  /// Reports `hold` at once. Call it before a handle first leaves its maker, which may then crash.
  void announce(const detail::Hold& hold);

  // As in ReferenceCounts.
  void follow(const proto::Reference& object);
  void unfollow(const std::string& id);
  [[nodiscard]] std::uint64_t stamp();
  void hand_over(const detail::Holds& holds, const std::string& process, Kind kind,
                 std::uint64_t report = 0);

  /// The program is ending, and will send no more calls.
  void leave();

 private:
  friend detail::Hold;

  template <class Change>
  void change(const Change& work);
  /// Under `mutex_`.
  void send_within(net::Loop::Clock::duration delay);
  void send(const std::function<std::optional<proto::ReferenceReport>()>& make_report);
  void send_changes();
  void on_news(const proto::ReferenceNews& news);
  void pass_fence(std::uint64_t number);

  detail::Connection& connection_;
  std::function<void(const std::string&)> on_freed_;
  std::atomic<bool> is_known_ = true;  ///< So that an answer need not take the lock.
  std::mutex mutex_;                   ///< Guards the rest. No other lock is taken under it.
  ReferenceCounts counts_{""};
  net::Loop::Clock::time_point sent_at_{};
  net::Loop::Clock::time_point due_ = net::Loop::Clock::time_point::max();
};

/// Appends the references of `holds` to `list`.
void list_handles(const detail::Holds& holds, HandleList& list);

}  // namespace tuned::runtime

namespace tuned::detail {

class Hold {
 public:
  /// Takes over one count.
  Hold(runtime::ReferenceCounter& counter, proto::Reference thing)
      : counter_(counter), thing_(std::move(thing)) {}
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold();

  [[nodiscard]] const proto::Reference& thing() const { return thing_; }

 private:
  runtime::ReferenceCounter& counter_;
  proto::Reference thing_;
};

}  // namespace tuned::detail
