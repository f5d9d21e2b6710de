// Usage: tuned_light_nodes NODE_TICKET COUNT
// Joins a head as so many nodes, each over a TCP link of its own, and pings it as they would.
// Prints the seconds until all had joined, and goes on until it is killed or one is given up.
#include <iostream>
#include <stdexcept>
#include <vector>

#include "benchmarks/scale/light_node.hpp"
#include "benchmarks/timing.hpp"
#include "runtime/auth/redial.hpp"
#include "runtime/auth/ticket.hpp"
#include "runtime/base/process_limits.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::benchmarks {
namespace {

using runtime::send;

class Swarm {
 public:
  Swarm(runtime::Ticket ticket, int count) : ticket_(std::move(ticket)), count_(count) {
    ticket_.head.local_name.clear();
  }

  void run() {
    for (int number = 0; number < count_; ++number) dial(number);
    loop_.run();
  }

 private:
  void dial(int number) {
    const auto link = net::dial(loop_, ticket_.head, ticket_.keys, {.heartbeats = true});
    const auto on_frame = [this, link](net::Frame frame) {
      proto::FromHead order;
      if (!runtime::parse(frame.bytes, order)) throw std::runtime_error("the head is garbled");
      if (const auto answer = LightNode::answer(order)) send(*link, *answer);
      if (!order.has_joined()) return;
      if (order.joined().has_failure()) throw runtime::from_proto(order.joined().failure());
      ping(link);
      if (++joined_ == count_) std::cout << seconds_since(start_) << std::endl;
    };
    link->start(
        {on_frame, [](const net::CloseReason& reason) { throw std::runtime_error(reason.text); }});
    send(*link, runtime::Redial().greeting());
    proto::ToHead hello;
    hello.mutable_node_hello();
    send(*link, hello);
    send(*link, LightNode::join(number));
  }

  void ping(const std::shared_ptr<net::Link>& link) {
    proto::ToHead message;
    message.mutable_ping();
    send(*link, message);
    loop_.after(std::chrono::seconds(1), [this, link] { ping(link); });
  }

  runtime::Ticket ticket_;
  int count_;
  int joined_ = 0;
  Clock::time_point start_ = Clock::now();
  net::Loop loop_;
};

}  // namespace
}  // namespace tuned::benchmarks

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("expected NODE_TICKET COUNT");
  tuned::runtime::prepare_process({});
  tuned::benchmarks::Swarm(tuned::runtime::Ticket::read(argv[1]), std::stoi(argv[2])).run();
} catch (const std::exception& error) {
  std::cerr << "tuned_light_nodes: " << error.what() << '\n';
  return 1;
}
