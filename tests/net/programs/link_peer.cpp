// The other process of a link. It sends numbered frames, prints "sent", and then exits at once or
// waits to be killed. Usage:
//   link_peer exit|wait COUNT SECRET_KEY PEER_KEY LOCAL_NAME ADDRESS   dials
//   link_peer exit|wait COUNT SECRET_KEY LISTEN                        prints its name or address
// With `flood` it dials, waits for a frame, and then sends frames of COUNT bytes through shared
// memory until it is killed, or has sent 1,000.
#include <unistd.h>

#include <iostream>
#include <string>
#include <vector>

#include "net/connect/listener.hpp"

using namespace tuned::net;

[[noreturn]] static void flood(Loop& loop, Link& link, std::size_t bytes) {
  bool has_heard = false;
  link.start({.on_frame = [&has_heard](Frame) { has_heard = true; }});
  link.send("here", Flush::now);
  while (!has_heard) loop.run_once();
  for (unsigned number = 1; number <= 1000; ++number) {
    link.send(std::string(bytes, static_cast<char>(number)), Flush::now);
    link.drain(std::chrono::seconds(30));
  }
  for (;;) pause();
}

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto speak = [&](const std::shared_ptr<Link>& link) {
    for (int number = 0; number < std::stoi(words.at(1)); ++number) {
      link->send(std::to_string(number), Flush::soon);
    }
    if (!link->drain(std::chrono::seconds(30))) _exit(1);
    if (words.at(0) == "exit") _exit(0);
    std::cout << "sent" << std::endl;
    pause();
  };

  Loop loop;
  const KeyPair keys = KeyPair::from_secret(from_hex(words.at(2)).value());
  if (words.size() > 4) {
    const Endpoint listener{words.at(4), geteuid(), words.at(5), from_hex(words.at(3)).value()};
    if (words.at(0) == "flood") {
      flood(loop, *dial(loop, listener, keys, {.shares_memory_after = 0}), std::stoul(words.at(1)));
    }
    speak(dial(loop, listener, keys));
    return 1;
  }
  const Listener listener(loop, {.keys = keys,
                                 .local = words.at(3).empty(),
                                 .listen = words.at(3),
                                 .admit = [](const Key&) { return true; },
                                 .on_link = [&](const auto& link, const Key&) { speak(link); }});
  std::cout << listener.endpoint().local_name << listener.endpoint().address << std::endl;
  loop.run();
}
