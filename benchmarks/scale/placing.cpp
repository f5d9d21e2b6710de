// Usage: tuned_placing NODES
// The head's decisions alone, with its journal's entries but no I/O, on a cluster that is half
// full. Prints the microseconds for a node to join; and to place and free a task's worker, a group
// of one bundle and a group of four.
#include <iostream>
#include <stdexcept>
#include <unordered_map>

#include "benchmarks/scale/light_node.hpp"
#include "benchmarks/timing.hpp"
#include "runtime/head/head.hpp"

namespace tuned::benchmarks {
namespace {

using namespace runtime;

constexpr PeerId program{1};

/// A Head whose actions are carried out at once.
class Rig {
 public:
  Rig() {
    carry_out(head_.on_start());
    head_.on_peer(program, {.user = std::string(admin_name)});
    proto::ToHead hello;
    hello.mutable_hello();
    ask(hello);
  }

  void add_node(int number) {
    const PeerId peer{static_cast<std::uint64_t>(number) + 2};
    head_.on_peer(peer, {.role = Identity::Role::node});
    carry_out(head_.on_message(peer, LightNode::join(number)));
  }

  std::string reserve(int bundles, int cpus) {
    proto::ToHead message;
    const std::string id = net::random_id();
    message.mutable_reserve()->set_id(id);
    message.mutable_reserve()->set_scope(job_);
    for (int i = 0; i < bundles; ++i)
      message.mutable_reserve()->add_bundles()->set_cpus(cpus * Amounts::one);
    ask(message);
    message.set_await_group(id);
    ask(message);
    return message.await_group();
  }

  void remove(const std::string& group) {
    proto::ToHead message;
    message.set_remove_group(group);
    ask(message);
  }

  void lease_and_return() {
    proto::ToHead message;
    const std::string id = net::random_id();
    proto::RequestLease& request = *message.mutable_request_lease();
    request.set_id(id);
    request.set_owner(job_);
    request.set_shape(job_);
    request.mutable_demand()->set_scope(job_);
    request.mutable_demand()->mutable_amounts()->set_cpus(Amounts::one);
    ask(message);
    message.mutable_return_lease()->set_id(id);
    message.mutable_return_lease()->set_kill(true);
    ask(message);
  }

 private:
  void ask(proto::ToHead message) {
    message.set_request(1);
    is_answered_ = false;
    carry_out(head_.on_message(program, std::move(message)));
    if (!is_answered_) throw std::runtime_error("the head has left a request waiting");
  }

  void carry_out(const Head::Actions& actions) {
    for (const HeadAction& action : actions) {
      if (const auto* send = std::get_if<Send>(&action)) deliver(*send);
      const auto* tell = std::get_if<TellGroup>(&action);
      if (tell == nullptr) continue;
      for (const GroupLife::Action& step : groups_[tell->group].on_event(tell->event)) {
        carry_out(head_.on_group_action(tell->group, step));
      }
      if (groups_[tell->group].has_ended()) groups_.erase(tell->group);
    }
  }

  void deliver(const Send& send) {
    const proto::FromHead& message = send.message;
    if (const auto answer = LightNode::answer(message))
      carry_out(head_.on_message(send.peer, *answer));
    if (message.reply().has_failure())
      throw std::runtime_error(message.reply().failure().message());
    if (message.reply().has_welcome()) job_ = message.reply().welcome().job();
    is_answered_ = is_answered_ || message.has_reply() || message.lease_state().has_granted();
  }

  Head head_{{.keeps_journal = true}};
  std::unordered_map<std::string, GroupLife> groups_;
  std::string job_;
  bool is_answered_ = false;
};

void measure(int nodes) {
  Rig rig;
  const double joining_s = seconds([&] {
    for (int number = 0; number < nodes; ++number) rig.add_node(number);
  });
  for (int number = 0; number < nodes; ++number) rig.reserve(1, LightNode::cpus / 2);
  std::cout << 1e6 * joining_s / nodes << ' ' << 1e6 / rate([&] { rig.lease_and_return(); });
  for (const int bundles : {1, 4}) {
    std::cout << ' ' << 1e6 / rate([&] { rig.remove(rig.reserve(bundles, 1)); });
  }
  std::cout << '\n';
}

}  // namespace
}  // namespace tuned::benchmarks

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("expected NODES");
  tuned::benchmarks::measure(std::stoi(argv[1]));
} catch (const std::exception& error) {
  std::cerr << "tuned_placing: " << error.what() << '\n';
  return 1;
}
