// Runs an actor and two tasks, and returns at once. Its argument says what else they do.
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <tuned/tuned.hpp>

namespace {

struct Farewell {
  Farewell() = default;
  Farewell(const Farewell&) = delete;
  Farewell& operator=(const Farewell&) = delete;
  ~Farewell() {
    if (!name.empty()) std::cout << "static destructor of " << name << '\n';
  }
  std::string name;
} farewell;

void work(const std::string& name, const std::string& mode) {
  farewell.name = name;
  if (mode == "hang") static_cast<void>(std::atexit([] { ::pause(); }));
  if (mode == "slow") static_cast<void>(std::atexit([] { ::sleep(6); }));
  if (mode == "crash") static_cast<void>(std::raise(SIGSEGV));
  // NOLINTNEXTLINE(*-owning-memory,*NewDeleteLeaks): for the leak checker to find.
  for (int i = 0; mode == "leak" && i < 10; ++i) *(new char[1234]) = 1;
}

struct Helper {
  Helper() = default;
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  ~Helper() {
    if (!is_slow) return;
    ::sleep(6);
    std::cout << "the slow destructor has ended\n";
  }

  void run(const std::string& mode) {
    is_slow = mode == "slow";
    work("the actor", mode);
  }

  bool is_slow = false;
  using Methods = tuned::Methods<&Helper::run>;
};

}  // namespace

int main(int argc, char** argv) try {
  const std::string mode = argc > 1 ? argv[1] : "";
  const tuned::Cluster cluster = tuned::connect();
  cluster.spawn<Helper>({.name = "helper"}).call<&Helper::run>(mode).get();
  const auto nest = [](const std::string& how) {
    work("the task", how);
    tuned::connect().submit({}, work, "its child", how).get();
  };
  cluster.submit({}, nest, mode).get();
} catch (const std::exception& error) {
  std::cout << error.what();
}
