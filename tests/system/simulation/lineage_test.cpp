// The real Lineage and DependentWork, with modelled workers that crash and stores that are lost.
// A story holds the connection's lock throughout, so no other thread has a part in it.
#include <cstring>
#include <tuned/cluster.hpp>

#include "runtime/client/connection/connection.hpp"
#include "runtime/client/flow/flow.hpp"
#include "runtime/proto/convert.hpp"
#include "tests/system/simulation/seeds.hpp"

namespace tuned::simulation {
namespace {

using SharedOutcome = std::shared_ptr<detail::Outcome>;

/// A task, or a call to the story's one actor.
struct Work final : runtime::Destination, std::enable_shared_from_this<Work> {
  struct Run {
    std::shared_ptr<Work> work;
    detail::Encoded arguments;
    SharedOutcome outcome;
    int retries = 0;
  };

  explicit Work(std::deque<Run>& its_queue) : queue(its_queue) {}

  void send(detail::Encoded arguments, const SharedOutcome& outcome, int retries) override {
    outcome->set_source({});
    queue.push_back({shared_from_this(), std::move(arguments), outcome, retries});
  }
  [[nodiscard]] const void* key() const override { return &queue; }
  [[nodiscard]] bool is_ordered() const override { return is_call; }

  std::deque<Run>& queue;
  std::uint64_t number = 0;
  bool is_call = false;
  bool is_large = false;
  int runs_left = 0;
  std::uint64_t expected = 0;
};

std::uint64_t mixed(std::uint64_t value, std::uint64_t input) { return value * 1'000'003 + input; }

class LineageStory : private Seeded {
 public:
  LineageStory(std::uint64_t seed, Tally& tally, detail::Connection& connection)
      : Seeded(seed, tally), connection_(connection) {}

  void run() {
    for (int round = 0; round < 150; ++round) {
      if (one_in(3)) submit();
      if (one_in(15)) lose_node();
      if (!futures_.empty() && one_in(4)) use_future(index(futures_.size()));
      pass_round();
    }
    for (int round = 0; !futures_.empty() || !connection_.flow().open.empty(); ++round) {
      require(round < 10'000, "every future ends");
      std::erase_if(futures_, [this](const Held& future) { return get(future); });
      pass_round();
    }
    require(connection_.flow().lanes.empty() && std::ranges::all_of(all_, &Weak::expired),
            "a caller keeps nothing of work whose futures are gone");
  }

 private:
  using Weak = std::weak_ptr<Work>;

  struct Held {
    std::shared_ptr<Work> work;
    SharedOutcome outcome;
  };
  struct Stored {
    std::uint64_t value = 0;
    int node = 0;
  };

  void submit() {
    const bool is_call = one_in(4);
    const auto work = std::make_shared<Work>(is_call ? calls_ : tasks_);
    all_.push_back(work);
    work->expected = work->number = all_.size();
    work->is_call = is_call;
    work->is_large = !one_in(4) && !(is_call && is_generous_);
    const int retries = is_call ? 0 : (is_generous_ ? 1000 : below(3));
    work->runs_left = 1 + retries;
    detail::Encoded arguments{.inputs = std::make_shared<detail::Inputs>()};
    for (int inputs = futures_.empty() ? 0 : below(3); inputs > 0; --inputs) {
      const Held& input = futures_.at(index(futures_.size()));
      arguments.inputs->futures.push_back({.outcome = input.outcome});
      work->expected = mixed(work->expected, input.work->expected);
    }
    futures_.push_back(
        {work, runtime::start_dependent_work(connection_, work, std::move(arguments), retries)});
  }

  void lose_node() {
    std::erase_if(stores_,
                  [node = below(3)](const auto& entry) { return entry.second.node == node; });
  }

  void use_future(std::size_t which) {
    const Held& future = futures_.at(which);
    if (one_in(3)) {
      static_cast<void>(get(future));
    } else if (is_generous_ || !one_in(4)) {
      futures_.erase(futures_.begin() + static_cast<std::ptrdiff_t>(which));
    } else if (detail::cancel(*futures_.back().outcome)) {
      futures_.back().work->runs_left = 0;
      count("waiting work is cancelled");
    }
  }

  /// As Future::get(), but false where that would wait.
  bool get(const Held& future) {
    const detail::Outcome* outcome = future.outcome.get();
    while (outcome != nullptr && outcome->has_ended() && outcome->stored() &&
           !stores_.contains(outcome->stored()->ref.id())) {
      outcome = connection_.flow().lineage.remake(*outcome->stored()).get();
    }
    if (outcome != nullptr && !outcome->has_ended()) return false;
    if (outcome == nullptr || outcome->error() != nullptr) {
      require(!is_generous_, "a lost result is made again while its task has retries");
      count(outcome == nullptr ? "a result is lost for good" : "an error passes down");
      return true;
    }
    const std::uint64_t value = outcome->stored() ? stores_.at(outcome->stored()->ref.id()).value
                                                  : std::stoull(std::string(outcome->value()));
    require(value == future.work->expected, "a future has its own work's value");
    if (outcome != future.outcome.get()) count("a result is made again");
    return true;
  }

  void pass_round() {
    runtime::notify_observers(connection_);
    if (!tasks_.empty()) std::swap(tasks_.front(), tasks_.at(index(tasks_.size())));
    for (std::deque<Work::Run>* queue : {&tasks_, &calls_}) {
      if (queue->empty() || one_in(2)) continue;
      Work::Run run = std::move(queue->front());
      queue->pop_front();
      serve(std::move(run));
    }
    runtime::notify_observers(connection_);
  }

  /// Reads the arguments as a worker does. Sets the answer's failure where one is lost.
  std::uint64_t compute(const Work::Run& run, proto::Answer& answer) {
    std::uint64_t value = run.work->number;
    for (std::string_view rest = run.arguments.bytes; !rest.empty();) {
      std::uint64_t size = 0;
      std::memcpy(&size, rest.data() + 1, sizeof size);
      rest.remove_prefix(1 + sizeof size);
      proto::ObjectRef ref;
      require(runtime::parse(rest.substr(0, size), ref), "arguments can be read");
      rest.remove_prefix(size);
      if (!ref.has_value() && !stores_.contains(ref.id())) {
        answer.set_lost_argument(ref.id());
        *answer.mutable_failure() = runtime::failure(ErrorCode::failed, "an argument is lost.");
        break;
      }
      value = mixed(value, ref.has_value() ? std::stoull(ref.value()) : stores_.at(ref.id()).value);
    }
    return value;
  }

  /// As a worker and a TaskQueue or an ActorChannel do together.
  void serve(Work::Run run) {
    Work& work = *run.work;
    proto::Answer answer;
    const std::uint64_t value = compute(run, answer);
    if (answer.has_failure()) {
      count(work.is_call ? "a call finds an input lost" : "a task finds an input lost");
    } else {
      require(--work.runs_left >= 0, "work runs no more often than it may");
      require(!work.is_call || std::exchange(last_call_, work.number) < work.number,
              "one thread's calls run in order");
      if (!work.is_call && one_in(10)) {
        if (run.retries-- > 0) return tasks_.push_back(std::move(run));
        return run.outcome->fail({ErrorCode::outcome_unknown, "it has crashed."});
      }
      answer.set_value(work.is_large ? store(value) : std::to_string(value));
      answer.set_is_stored(work.is_large);
    }
    run.outcome->work()->set_retries(run.retries);
    run.outcome->settle(answer, "work", "a node");
    if (work.is_call || !answer.is_stored()) return;
    connection_.flow().lineage.remember(run.outcome, run.work, run.arguments, run.retries);
  }

  std::string store(std::uint64_t value) {
    proto::ObjectRef ref;
    ref.set_id(std::to_string(number()));
    stores_[ref.id()] = {value, below(3)};
    return ref.SerializeAsString();
  }

  detail::Connection& connection_;
  bool is_generous_ = one_in(2);  ///< Every task has retries to spare, so nothing may fail.
  std::deque<Work::Run> tasks_;
  std::deque<Work::Run> calls_;
  std::vector<Held> futures_;
  std::vector<Weak> all_;
  std::map<std::string, Stored> stores_;
  std::uint64_t last_call_ = 0;
};

TEST(Simulation, DependentWorkKeepsEveryPromise) {
  const Cluster cluster = connect();
  detail::Connection& connection = *detail::Access::of(cluster)->connection;
  const detail::Connection::Lock lock = connection.lock();
  run_seeds(
      [&](std::uint64_t seed, Tally& tally) { LineageStory(seed, tally, connection).run(); },
      {"a result is made again", "a result is lost for good", "an error passes down",
       "a task finds an input lost", "a call finds an input lost", "waiting work is cancelled"});
  connection.tables().observers_due.clear();  // A broken story's work would outlive its queues.
}

}  // namespace
}  // namespace tuned::simulation
