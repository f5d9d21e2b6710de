// Uses a link to the node "far", which the test then cuts or stalls. A worker prints "ready" once
// it is inside a long call. Usage: caller WAY
#include <unistd.h>

#include <filesystem>
#include <thread>
#include <tuned/tuned.hpp>

#include "tests/system/stories/expect.hpp"

namespace tuned::testing {
namespace {

constexpr std::size_t object_bytes = std::size_t{8} << 20U;
/// On the node's host. The test makes it.
constexpr const char* release_file = "/tmp/release";

void await_file(const std::string& name) {
  while (!std::filesystem::exists(name)) std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

int hold() {
  std::cout << "ready" << std::endl;
  await_file(release_file);
  return 1;
}

struct Far {
  [[nodiscard]] int wait() const { return hold(); }
  [[nodiscard]] std::size_t size_of(const std::string& bytes) const { return bytes.size(); }
  [[nodiscard]] Ref<std::string> make() const {
    return connect().put(std::string(object_bytes, 'x'));
  }
  using Methods = tuned::Methods<&Far::wait, &Far::size_of, &Far::make>;
};

template <class T>
bool ends_as_cut(const Future<T>& future) {
  try {
    future.get();
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return error.code() == ErrorCode::outcome_unknown &&
           std::string(error.what()).find("is cut") != std::string::npos;
  }
  return false;
}

void use_link(const std::string& way) {
  const Placement on_far{.node = "far"};
  const auto far = connect().spawn<Far>({.placement = on_far});
  const auto answers = [&far] { return far.call<&Far::size_of>("abc").get() == 3; };
  expect(answers(), "the link works at first");
  if (way == "call") {
    expect(ends_as_cut(far.call<&Far::wait>()), "the running call ends");
    std::cout << "ended" << std::endl;
    expect(answers(), "the next goes through the relay");
  } else if (way == "task") {
    expect(ends_as_cut(connect().submit({.placement = on_far}, hold)), "the task ends");
  } else if (way == "object") {
    const Ref<std::string> object = far.call<&Far::make>().get();
    const auto near = connect().spawn<Far>({.placement = {.node = "near"}});
    expect(near.call<&Far::size_of>(object).get() == object_bytes, "it comes through the relay");
  } else {
    // More than the worker's queue and the sockets hold, so that the link stands still.
    const Future<int> first = far.call<&Far::wait>();
    std::vector<Future<std::size_t>> rest;
    rest.reserve(4000);
    for (int i = 0; i < 4000; ++i)
      rest.push_back(far.call<&Far::size_of>(std::string(10'000, 'x')));
    expect(first.get() == 1 && get_all(rest).back() == 10'000, "all calls end with their values");
  }
}

}  // namespace
}  // namespace tuned::testing

int main(int argc, char** argv) {
  expect(argc == 2, "WAY");
  tuned::testing::use_link(argv[1]);
  std::cout << "ok\n";
}
