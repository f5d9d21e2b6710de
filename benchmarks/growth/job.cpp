// Usage: tuned_job STORAGE trials|reports|parameters|call_bytes SIZE
#include <algorithm>
#include <iostream>
#include <map>
#include <string>
#include <tuned/tune.hpp>

namespace {

using namespace tuned;

std::string echo(const std::string& text) { return text; }

void train(tune::Trial& trial, int reports) {
  for (int i = 0; i < reports; ++i) trial.report({{"loss", trial.param<double>("x0")}});
}

bool perform(const std::string& storage, const std::string& what, int size) {
  if (what == "call_bytes") {
    const std::string text(static_cast<std::size_t>(size), 'x');
    return connect().submit({}, echo, text).get() == text;
  }
  std::map<std::string, int> sizes{
      {"trials", what == "reports" ? 1 : 20}, {"reports", 1}, {"parameters", 1}};
  sizes.at(what) = size;
  tune::Space space;
  for (int at = 0; at < sizes["parameters"]; ++at) {
    space.add(std::string("x").append(std::to_string(at)), tune::uniform(0, 1));
  }
  tune::Options options{.storage = storage, .num_samples = sizes["trials"], .reuse_actors = true};
  options.searcher = tune::random_search();
  options.quiet = true;
  const tune::Results results =
      tune::run(connect(), tune::trainable(train, sizes["reports"]), space, options);
  return std::ranges::count(results.trials(), sizes["reports"], &tune::TrialResult::iteration) ==
         sizes["trials"];
}

}  // namespace

int main(int argc, char** argv) try {
  return argc == 4 && perform(argv[1], argv[2], std::stoi(argv[3])) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "tuned_job: " << error.what() << '\n';
  return 1;
}
