// Runs a search on a private cluster. Once its first trial has ended, one allocation fails inside a
// handler of the actors on the thread that its argument names.
#include <dlfcn.h>
#include <execinfo.h>
#include <sys/prctl.h>

#include <atomic>
#include <cstring>
#include <iostream>
#include <tuned/tune.hpp>

namespace {

std::atomic<const char*> starved_thread = nullptr;

/// Called by one of tuned's handlers, and not only by CAF around them.
bool is_in_a_handler() {
  std::array<void*, 64> frames{};
  const auto count = static_cast<std::size_t>(::backtrace(frames.data(), frames.size()));
  return std::ranges::any_of(std::span(frames).first(count), [](void* frame) {
    Dl_info place{};
    return ::dladdr(frame, &place) != 0 && place.dli_sname != nullptr &&
           std::strstr(place.dli_sname, "behavior_impl6invoke") != nullptr;
  });
}

bool must_fail() {
  const char* starved = starved_thread;
  std::array<char, 16> name{};
  return starved != nullptr && ::prctl(PR_GET_NAME, name.data()) == 0 &&
         std::strcmp(name.data(), starved) == 0 && is_in_a_handler() &&
         starved_thread.exchange(nullptr) != nullptr;
}

}  // namespace

// NOLINTBEGIN(*-no-malloc,*-owning-memory)
void* operator new(std::size_t size) {
  void* memory = must_fail() ? nullptr : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
// NOLINTEND(*-no-malloc,*-owning-memory)

int main(int /*argc*/, char** argv) try {
  namespace tune = tuned::tune;
  const char* thread = argv[1];
  const auto starve = [thread](const tune::TrialResult& trial) {
    if (trial.id == 0) starved_thread = thread;
  };
  std::ignore = tune::run(tuned::connect(), tune::trainable([](tune::Trial&) { return 1.0; }), {},
                          {.num_samples = tune::Options::no_limit,
                           .max_concurrent_trials = 1,
                           .allow_repeats = true,
                           .after_sync = starve,
                           .quiet = true});
} catch (const std::exception& error) {
  std::cout << "error: " << error.what();
}
