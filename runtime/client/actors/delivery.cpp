#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <thread>

#include "net/awake_clock.hpp"
#include "runtime/base/log.hpp"
#include "runtime/client/actors/actor_channel.hpp"

namespace tuned::runtime {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr Seconds usual_exit_timeout{20};
constexpr Seconds longest_exit_timeout = std::chrono::hours(24);
/// An actor that is inside a call reads only for a while after each request.
constexpr std::chrono::milliseconds request_period{200};
constexpr std::chrono::milliseconds poll_period{1};

Seconds exit_timeout() {
  const char* setting = std::getenv("TUNED_EXIT_TIMEOUT");
  const std::string_view text = setting != nullptr ? setting : "";
  if (text.empty()) return usual_exit_timeout;
  double seconds = -1;
  const bool is_whole = std::from_chars(text.begin(), text.end(), seconds).ptr == text.end();
  if (is_whole && seconds >= 0) return std::min(Seconds(seconds), longest_exit_timeout);
  log().warn("TUNED_EXIT_TIMEOUT must be a number of seconds, such as 60 or 0. It is ignored.");
  return usual_exit_timeout;
}

/// Tracks the actors that have yet to confirm their calls. Members need the connection's lock.
class Delivery : public std::enable_shared_from_this<Delivery> {
 public:
  explicit Delivery(detail::Connection& connection) : connection_(connection) {
    for (const auto& [id, channel] : connection_.tables().actors) {
      if (channel->has_calls_to_deliver()) pending_.push_back({channel, channel->open_calls()});
    }
    request_receipts();
  }

  [[nodiscard]] bool is_done() const { return pending_.empty(); }

  void ask_head() {
    if (std::exchange(is_asking_, true)) return;
    proto::ToHead message;
    for (const Pending& next : pending_)
      message.mutable_deliver_to()->add_ids(next.channel->actor());
    connection_.head().request(
        std::move(message), [self = shared_from_this()](proto::Reply& reply) {
          self->is_asking_ = false;
          if (reply.has_failure()) return;
          std::erase_if(self->pending_, [&reply](const Pending& next) {
            return !next.is_answered() &&
                   std::ranges::count(reply.outliving(), next.channel->actor()) == 0;
          });
        });
  }

  void collect_receipts() {
    request_receipts();
    for (Pending& next : pending_) {
      if (!next.is_answered()) next.calls = next.channel->open_calls() - (next.receipt ? 1 : 0);
    }
    std::erase_if(pending_, [](const Pending& next) {
      if (!next.receipt && next.calls == 0) return true;
      if (!next.is_answered()) return false;
      try {
        static_cast<void>(next.receipt->value());
        next.channel->on_delivered();
      } catch (const Error& error) {
        report(next, error.what());
      }
      return true;
    });
  }

  void give_up(Seconds timeout) {
    for (const Pending& next : std::exchange(pending_, {})) {
      const char* what =
          next.channel->has_started() ? "it did not confirm them" : "it did not start";
      if (!next.receipt) what = "a future among the arguments did not end";
      report(next, fmt::format("{} within TUNED_EXIT_TIMEOUT ({} s).", what, timeout.count()));
    }
  }

 private:
  struct Pending {
    std::shared_ptr<ActorChannel> channel;
    std::size_t calls = 0;
    std::shared_ptr<detail::Outcome> receipt{};

    [[nodiscard]] bool is_answered() const { return receipt && receipt->has_ended(); }
  };

  /// A receipt must follow all calls, also those that still wait for futures.
  void request_receipts() {
    for (Pending& next : pending_) {
      if (next.receipt || next.channel->held_calls().size() > 0) continue;
      if (next.channel->has_open_calls()) next.receipt = next.channel->request_receipt();
    }
  }

  static void report(const Pending& next, const std::string& why) {
    if (next.calls == 0) return;
    log().warn("{} {} to {} could not be delivered at exit, and may never run: {}", next.calls,
               next.calls == 1 ? "call" : "calls", next.channel->label(), why);
  }

  detail::Connection& connection_;
  std::vector<Pending> pending_;
  bool is_asking_ = false;
};

}  // namespace

void deliver_calls(detail::Connection& connection) {
  ThisWorker* worker = connection.worker();
  // A private cluster's actors all end with its program.
  if (worker == nullptr && !connection.head().may_return()) return;
  detail::Connection::Lock lock = connection.lock();
  const auto delivery = std::make_shared<Delivery>(connection);
  if (delivery->is_done()) return;

  // A signal's handler may call exit() in a thread that has the loop's turn.
  const Seconds timeout = connection.loop().is_current() ? Seconds() : exit_timeout();
  if (worker != nullptr) {
    proto::FromWorker report;
    report.set_delivering_s(static_cast<std::uint32_t>(std::ceil(timeout.count())));
    worker->tell_node(report);
  }
  const auto start = net::AwakeClock::now();
  for (auto next_request = start; !delivery->is_done();) {
    const auto now = net::AwakeClock::now();
    if (now - start >= timeout) return delivery->give_up(timeout);
    if (now >= next_request) {
      delivery->ask_head();
      next_request = now + request_period;
    }
    lock.unlock();
    std::this_thread::sleep_for(poll_period);
    lock.lock();
    delivery->collect_receipts();
  }
}

}  // namespace tuned::runtime
