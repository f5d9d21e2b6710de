// Usage: parts_user [FOLDER NEW_NAME [ship]]. It first renames its library's folder, so that the
// nodes lack it.
#include <iostream>
#include <tuned/tuned.hpp>

extern "C" int parts_answer();

int main(int argc, char** argv) try {
  const tuned::Cluster cluster = tuned::connect();
  tuned::TaskOptions options;
  if (argc > 2) {
    // It looks at its files, and starts no worker.
    std::ignore = cluster.reserve({.bundles = {{.cpus = 0.1}}});
    std::filesystem::rename(argv[1], argv[2]);
  }
  if (argc > 3) options.env.files = {argv[2]};
  std::cout << cluster.submit(options, [] { return parts_answer(); }).get();
} catch (const std::exception& error) {
  std::cout << error.what();
}
