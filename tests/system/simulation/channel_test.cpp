// The real ChannelQueue, among modelled senders and receivers that give up, die and close it.
#include <algorithm>
#include <deque>
#include <list>
#include <optional>
#include <set>

#include "runtime/client/channels/channel_queue.hpp"
#include "tests/system/simulation/seeds.hpp"

namespace tuned::simulation {
namespace {

using proto::ChannelReply;
using proto::ChannelRequest;
using runtime::ChannelQueue;

class ChannelStory : private Seeded {
 public:
  using Seeded::Seeded;

  void run() {
    for (int ends = 2 + below(4); ends > 0; --ends) add_end(ends % 2 == 0);
    for (int round = 0; round < 400; ++round) pass_round(true);
    is_ending_ = true;
    request(add_end(false), ChannelRequest::CLOSE);
    const auto has_ended = [](const End& end) { return end.is_done && end.out.empty(); };
    for (int round = 0; !std::ranges::all_of(ends_, has_ended); ++round) {
      require(round < 20'000, "every wait on a closed channel ends");
      pass_round(false);
    }
    require(std::ranges::includes(received_, sent_), "a value that was sent is received");
    for (const int value : refused_) {
      require(!received_.contains(value), "a send that has failed has sent nothing");
    }
  }

 private:
  struct Message {
    ChannelRequest::Verb verb{};
    ChannelQueue::Request request{};
    int value = 0;
  };
  /// A thread that only sends or only receives, and its link.
  struct End {
    ChannelQueue::Caller id{};
    bool sends = false;
    std::deque<Message> out{};
    std::optional<Message> asked{};
    std::optional<ChannelReply> reply{};
    ChannelQueue::Request grant{};
    std::uint32_t credit = 0;
    std::deque<int> loan{};
    std::map<ChannelQueue::Caller, int> latest{};  ///< The last value that it had of each sender.
    int idle_rounds = 0;
    bool is_done = false;
    bool is_dead = false;
  };

  End& add_end(bool sends) {
    return ends_.emplace_back(End{.id = ChannelQueue::Caller{++last_id_}, .sends = sends});
  }

  void pass_round(bool has_faults) {
    for (End& end : ends_) {
      if (!end.is_done && !one_in(3)) end.asked ? await(end) : act(end);
      for (int burst = below(4); burst > 0 && !end.out.empty(); --burst, end.out.pop_front()) {
        serve(end.out.front());
      }
      if (end.out.empty() && std::exchange(end.is_dead, false)) queue_.on_caller_lost(end.id);
    }
    for (ChannelQueue::Reply& reply : queue_.advance()) {
      const auto end = std::ranges::find(ends_, reply.request.ticket.caller, &End::id);
      if (end != ends_.end()) end->reply = std::move(reply.message);
    }
    check_bounds();
    if (is_moving_ && queue_.is_settled()) move();
    if (has_faults && one_in(100)) queue_.set_paused(is_moving_ = true);
    if (has_faults && one_in(100))
      kill(*std::next(ends_.begin(), below(static_cast<int>(ends_.size()))));
  }

  void request(End& end, ChannelRequest::Verb verb, int value = 0) {
    const std::size_t ahead = one_in(3) ? 0 : 8;
    end.out.push_back({verb, {.ticket = {end.id, ++last_id_}, .ahead = ahead}, value});
    end.asked = end.out.back();
  }

  int new_value(const End& sender) {
    senders_.push_back(sender.id);
    return static_cast<int>(senders_.size()) - 1;
  }

  void act(End& end) {
    if (end.credit == 0 && end.loan.empty()) {
      // A receiver that is alone meanwhile gets batches.
      if (!end.sends && end.idle_rounds == 0 && one_in(30)) end.idle_rounds = below(100);
      if (end.idle_rounds > 0 && --end.idle_rounds > 0) return;
      return end.sends ? request(end, ChannelRequest::SEND, new_value(end))
                       : request(end, ChannelRequest::RECEIVE);
    }
    if (one_in(6)) {
      end.credit = 0;
      end.loan.clear();
      end.out.push_back({ChannelRequest::RELEASE, end.grant});
    } else if (end.sends) {
      --end.credit;
      end.out.push_back({ChannelRequest::SEND_ON_CREDIT, end.grant, new_value(end)});
      sent_.insert(end.out.back().value);
      count("a value is sent on credit");
    } else {
      take(end);
    }
  }

  void await(End& end) {
    const Message asked = end.asked.value_or(Message());
    if (!end.reply) {
      if (!is_ending_ && one_in(20)) end.out.push_back({ChannelRequest::WITHDRAW, asked.request});
      return;
    }
    const ChannelReply reply = std::move(*end.reply);
    end.reply.reset();
    end.asked.reset();
    end.grant = asked.request;
    end.credit = reply.credit();
    end.is_done = reply.status() == ChannelReply::CLOSED;
    if (reply.status() == ChannelReply::WITHDRAWN) count("a wait is given up");
    if (end.sends) (reply.status() == ChannelReply::DONE ? sent_ : refused_).insert(asked.value);
    for (const std::string& value : reply.values()) end.loan.push_back(std::stoi(value));
    if (end.loan.size() > 1) count("a batch is lent");
    if (!end.loan.empty()) take(end);
  }

  void take(End& end) {
    const int value = end.loan.front();
    end.loan.pop_front();
    end.out.push_back({ChannelRequest::TAKE, end.grant});
    require(received_.insert(value).second, "a value is received once");
    int& latest = end.latest[senders_.at(static_cast<std::size_t>(value))];
    require(std::exchange(latest, value) <= value || has_lost_a_receiver_,
            "a sender's values come in order");
  }

  void serve(const Message& message) {
    const ChannelQueue::Ticket& ticket = message.request.ticket;
    const auto value = [&](std::size_t most_bytes) {
      return detail::Encoded{std::to_string(message.value).append(index(most_bytes), ' ')};
    };
    switch (message.verb) {
      case ChannelRequest::SEND:
        return queue_.on_send(message.request, value(one_in(8) ? 60'000 : 100));
      case ChannelRequest::SEND_ON_CREDIT:
        return queue_.on_send_on_credit(ticket, value(4000));
      case ChannelRequest::RECEIVE:
        return queue_.on_receive(message.request);
      case ChannelRequest::TAKE:
        return require(queue_.on_take(ticket), "a loan stays with its receiver");
      case ChannelRequest::WITHDRAW:
        return queue_.on_withdraw(ticket);
      case ChannelRequest::CLOSE:
        return queue_.on_close(message.request);
      default:
        return queue_.on_release(ticket);
    }
  }

  void check_bounds() {
    std::size_t bytes = 0;
    for (const ChannelQueue::Value& value : queue_.values()) bytes += value.encoded.bytes.size();
    const std::size_t values = queue_.values().size();
    require(values <= capacity_ && (bytes <= max_bytes || values == 1),
            "a channel keeps to its bounds");
  }

  /// As in a drain. The requests that the old queue has left unanswered are repeated.
  void move() {
    ChannelQueue next(capacity_, max_bytes);
    for (const ChannelQueue::Value& value : queue_.values()) next.restore(value.encoded);
    if (queue_.is_closed()) next.on_close({});
    queue_ = std::move(next);
    is_moving_ = false;
    for (End& end : ends_) {
      end.out.clear();
      if (end.asked && !end.reply && !end.is_done) end.out.push_back(*end.asked);
    }
    count("a channel moves");
  }

  /// What it has written still arrives. Another takes its place.
  void kill(End& end) {
    if (std::exchange(end.is_done, true)) return;
    end.is_dead = true;
    has_lost_a_receiver_ = has_lost_a_receiver_ || !end.sends;
    if (end.reply && !end.reply->values().empty()) count("a receiver dies with a loan");
    add_end(end.sends);
  }

  static constexpr std::size_t max_bytes = 50'000;

  std::size_t capacity_ = 1 + index(30);
  ChannelQueue queue_{capacity_, max_bytes};
  std::list<End> ends_;
  std::uint64_t last_id_ = 0;
  std::vector<ChannelQueue::Caller> senders_;  ///< By value.
  std::set<int> sent_;
  std::set<int> refused_;
  std::set<int> received_;
  bool has_lost_a_receiver_ = false;
  bool is_moving_ = false;
  bool is_ending_ = false;
};

TEST(Simulation, AChannelKeepsEveryPromise) {
  run_seeds([](std::uint64_t seed, Tally& tally) { ChannelStory(seed, tally).run(); },
            {"a value is sent on credit", "a batch is lent", "a wait is given up",
             "a receiver dies with a loan", "a channel moves"});
}

}  // namespace
}  // namespace tuned::simulation
