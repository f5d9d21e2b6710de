// Usage: large_job arguments|result|parameters|trials SIZE
// Asks for that many bytes, parameters or trials. Prints "done", or the refusal.
#include <iostream>
#include <string>
#include <tuned/tune.hpp>

namespace {

using namespace tuned;

std::size_t size_of(const std::string& text) { return text.size(); }
std::string text_of(std::size_t size) { return std::string(size, 'x'); }
void train(tune::Trial& trial) { trial.report({{"loss", 0}}); }

bool perform(const std::string& what, std::size_t size) {
  const Cluster cluster = connect();
  if (what == "arguments") return cluster.submit({}, size_of, text_of(size)).get() == size;
  if (what == "result") return cluster.submit({}, text_of, size).get().size() == size;
  tune::Space space;
  for (std::size_t at = 0; at < (what == "parameters" ? size : 1); ++at) {
    space.add(std::to_string(at), tune::uniform(0, 1));
  }
  tune::Options options{.num_samples = what == "trials" ? static_cast<int>(size) : 1};
  options.searcher = tune::random_search();
  options.stop.target = 0;
  options.quiet = true;
  return !tune::run(cluster, tune::trainable(train), space, options).trials().empty();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 || !perform(argv[1], std::stoul(argv[2]))) return 1;
  std::cout << "done";
} catch (const Error& error) {
  std::cout << (error.code() == ErrorCode::limit_exceeded ? "limit: " : "error: ") << error.what();
}
