// Usage: tuned_machine FOLDER
// What this machine can do without tuned. Prints the GB a second of one thread's copy into used
// memory and into new shared memory that is kept, and the microseconds that it takes to make the
// files of one trial in FOLDER.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>

#include "benchmarks/floor/traffic.hpp"
#include "benchmarks/timing.hpp"

namespace tuned::benchmarks {
namespace {

constexpr int kept_objects = 10;  // As many as bench.py asks of tuned_loads.

/// Gives the memory's descriptor.
int copy_to_new_memory(const std::string& bytes) {
  const int memory = memfd_create("floor", 0);
  if (write(memory, bytes.data(), bytes.size()) == std::ssize(bytes)) return memory;
  throw std::runtime_error("cannot write to shared memory");
}

void make_trial_files(const std::filesystem::path& folder) {
  std::filesystem::create_directory(folder);
  for (const char* log : {"stdout.log", "stderr.log"}) std::ofstream(folder / log).flush();
  for (const char* table : {"params.json", "result.json", "progress.csv", "events"}) {
    std::ofstream(folder / table) << "one line\n";
  }
}

void measure(const std::filesystem::path& folder) {
  const std::string source(bulk_bytes, 'x');
  std::string target(bulk_bytes, 'y');
  const auto copy = [&] {
    std::memcpy(target.data(), source.data(), bulk_bytes);
    asm volatile("" : : "r"(target.data()) : "memory");  // Or it would be left out.
  };
  const double keeping_s =
      seconds([&] { make_many(kept_objects, [&] { return copy_to_new_memory(source); }); });
  int trial = 0;
  std::cout << rate(copy, bulk_bytes / 1e9) << ' ' << kept_objects * (bulk_bytes / 1e9) / keeping_s
            << ' ' << 1e6 / rate([&] { make_trial_files(folder / std::to_string(++trial)); })
            << '\n';
}

}  // namespace
}  // namespace tuned::benchmarks

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("expected FOLDER");
  tuned::benchmarks::measure(argv[1]);
} catch (const std::exception& error) {
  std::cerr << "tuned_machine: " << error.what() << '\n';
  return 1;
}
