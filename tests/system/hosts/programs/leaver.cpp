// Calls the detached actor "tally", and ends without waiting for an answer.
// Usage: leaver HOW NODE CALLS BYTES GO, where the file GO lets a busy or starting actor go on.
// `leaver tally` prints its count.
#include <cstdlib>
#include <iostream>

#include "tests/system/hosts/programs/tally.hpp"

namespace tuned::testing {
namespace {

void send_calls(const Actor<Tally>& tally, int calls, std::size_t bytes) {
  for (int i = 0; i < calls; ++i) tally.call<&Tally::add>(i, std::string(bytes, 'x'));
}

struct Sender {
  Sender(Actor<Tally> to, int count, std::size_t size)
      : tally(std::move(to)), calls(count), bytes(size) {}
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  ~Sender() { send_calls(tally, calls, bytes); }

  [[nodiscard]] int greet() const { return calls; }
  void send_and_exit() const {
    send_calls(tally, calls, bytes);
    std::exit(0);
  }
  using Methods = tuned::Methods<&Sender::greet, &Sender::send_and_exit>;

  Actor<Tally> tally;
  int calls;
  std::size_t bytes;
};

void leave(const std::string& how, const std::string& node, int calls, std::size_t bytes,
           const std::string& go) {
  ActorOptions options{.name = "tally", .placement = {.node = node}};
  options.max_concurrency = how == "threads" ? 2 : 1;
  options.detached = how != "own";
  const auto tally = connect().spawn<Tally>(options, how == "starting" ? go : "");
  if (how == "input") {
    const auto wait = [](const std::string& until) { return Tally(until).count(); };
    tally.call<&Tally::add>(connect().submit({}, wait, go), "");
    for (int i = 1; i < calls; ++i) tally.call<&Tally::add>(i, "");
    std::cout << "sent" << std::endl;
    return;
  }
  if (how != "return" && how != "exit" && how != "starting") {
    for (int i = 0; i < options.max_concurrency; ++i) tally.call<&Tally::hold>(go);
  }
  if (how == "destructor") {
    connect().spawn<Sender>({}, tally, calls, bytes).call<&Sender::greet>().get();
  } else if (how == "task") {
    connect().submit({}, send_calls, tally, calls, bytes).get();
  } else if (how == "worker_exit") {
    const auto sender = connect().spawn<Sender>({}, tally, calls, bytes);
    wait_all(std::vector{sender.call<&Sender::send_and_exit>()});
  } else {
    send_calls(tally, calls, bytes);
  }
  std::cout << "sent" << std::endl;
  if (how == "exit") std::exit(0);
}

}  // namespace
}  // namespace tuned::testing

int main(int argc, char** argv) {
  if (argc == 2) {
    using tuned::testing::Tally;
    std::cout << tuned::connect().find<Tally>(argv[1]).call<&Tally::count>().get();
    return 0;
  }
  if (argc != 6) return 2;
  tuned::testing::leave(argv[1], argv[2], std::stoi(argv[3]), std::stoul(argv[4]), argv[5]);
}
