#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/client/connection/outcome.hpp"
#include "runtime/client/flow/inputs.hpp"

namespace tuned::runtime {

/// Where dependent work goes once its inputs have ended: a task queue, an actor, a pool or a
/// constructor. Members get the connection's lock.
class Destination {
 public:
  using SharedOutcome = std::shared_ptr<detail::Outcome>;

  Destination() = default;
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  virtual ~Destination() = default;

  /// Starts the work, and becomes the source of `outcome`.
  virtual void send(detail::Encoded arguments, const SharedOutcome& outcome, int retries) = 0;
  /// Backpressure: what to wait for before sending more, or null.
  [[nodiscard]] virtual SharedOutcome congestion() { return nullptr; }
  /// Equal for work that shares that backpressure.
  [[nodiscard]] virtual const void* key() const { return this; }
  /// Of a pool's call. Only calls with the same one share an order.
  [[nodiscard]] virtual std::string call_key() const { return {}; }
  /// Whether the work of one thread has to be sent in that thread's order.
  [[nodiscard]] virtual bool is_ordered() const { return false; }
  /// As in Source.
  [[nodiscard]] virtual std::string actor() const { return {}; }
  virtual void on_held(const SharedOutcome& /*outcome*/) {}
  /// After send(), or after the work has ended without it.
  virtual void on_released(const SharedOutcome& /*outcome*/) {}
};

struct LaneName {
  const void* destination = nullptr;  ///< Its key().
  std::uint64_t order = 0;            ///< A call_order(), or 0 for any thread.
  std::string call_key{};

  auto operator<=>(const LaneName& other) const = default;
};

/// Work that is sent in turn.
using Lanes = std::map<LaneName, std::deque<std::shared_ptr<DependentWork>>>;

/// A task, call or constructor with futures among its arguments, or a call behind such a one. It
/// waits in its caller, where it holds no resources. Members need the connection's lock.
class DependentWork final : public Source,
                            public Observer,
                            public std::enable_shared_from_this<DependentWork> {
 public:
  using List = std::list<std::shared_ptr<DependentWork>>;

  /// Given a `recipe`, it makes that recipe's result again.
  [[nodiscard]] static std::shared_ptr<DependentWork> make(detail::Connection& connection,
                                                           std::shared_ptr<Destination> destination,
                                                           int retries,
                                                           std::shared_ptr<Recipe> recipe = {});
  explicit DependentWork(detail::Connection& connection) : connection_(connection) {}

  /// It then lives until its outcome has ended.
  void start(detail::Encoded arguments);
  /// As the function of that name.
  [[nodiscard]] bool on_lost_argument(const std::string& id);
  void set_retries(int retries) { retries_ = retries; }

  [[nodiscard]] const std::shared_ptr<detail::Outcome>& outcome() const { return outcome_; }
  [[nodiscard]] const detail::Encoded& arguments() const { return arguments_; }
  [[nodiscard]] const std::shared_ptr<Recipe>& recipe() const { return recipe_; }
  /// Whether it may come back for a new input, and so later calls must not be sent yet.
  [[nodiscard]] bool may_be_sent_again() const;

  void on_outcome_ended() override;
  bool withdraw(const detail::Outcome& /*outcome*/) override { return true; }
  [[nodiscard]] std::string actor() const override;
  [[nodiscard]] bool add_awaited(proto::Blocked& /*blocked*/) const override { return true; }
  void add_inputs(std::vector<std::shared_ptr<detail::Outcome>>& inputs) const override;

 private:
  enum class Stage { waiting, ready, sent, ended };

  [[nodiscard]] std::span<detail::Input> futures() const;
  /// Whether all inputs have results. It fails with the error of one that has none.
  [[nodiscard]] bool check_inputs();
  /// Where the results would not fit in a call, as a continuation's may not, it has the large ones
  /// put in a store. Gives whether it now waits for that.
  [[nodiscard]] bool store_large_inputs();
  void join_lane(std::uint64_t order);
  void advance_lane();
  void send();
  void finish();

  detail::Connection& connection_;
  std::shared_ptr<Destination> destination_;
  std::shared_ptr<detail::Outcome> outcome_;
  std::shared_ptr<Recipe> recipe_;
  detail::Encoded arguments_;
  int retries_ = 0;
  Stage stage_ = Stage::waiting;
  /// It mends a loss. Work that fills the destination may be waiting for it, so it never queues.
  bool is_urgent_ = false;
  List::iterator listed_;
  std::optional<Lanes::iterator> lane_;
  std::weak_ptr<detail::Outcome> congestion_;
};

/// Sends the work once its futures have ended. Waits only where too much such work is open. Without
/// the lock.
[[nodiscard]] std::shared_ptr<detail::Outcome> send_when_ready(
    detail::Connection& connection, std::shared_ptr<Destination> destination,
    detail::Encoded arguments, int retries = 0);

/// The same with the lock, for futures of this connection. It never waits.
std::shared_ptr<detail::Outcome> start_dependent_work(detail::Connection& connection,
                                                      std::shared_ptr<Destination> destination,
                                                      detail::Encoded arguments, int retries = 0);

/// Whether this thread's next call to the destination with those keys has to wait its turn.
[[nodiscard]] bool has_earlier_calls(detail::Connection& connection, const void* key,
                                     std::string_view call_key = {});

}  // namespace tuned::runtime
