// Usage: word_count FILE...
// Prints the ten commonest words. The files must be readable on the nodes, at the same paths.
#include <algorithm>
#include <cctype>
#include <deque>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <tuned/tuned.hpp>

using Counts = std::map<std::string, long>;
using Ranking = std::vector<std::pair<std::string, long>>;

Counts count_words(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  Counts counts;
  std::string word;
  for (int next = 0; next != EOF;) {
    next = file.get();
    if (std::isalpha(next) != 0) {
      word += static_cast<char>(std::tolower(next));
    } else if (!word.empty()) {
      ++counts[std::exchange(word, {})];
    }
  }
  return counts;
}

Counts merge(Counts left, const Counts& right) {
  for (const auto& [word, count] : right) left[word] += count;
  return left;
}

Ranking commonest(const Counts& counts, std::size_t most) {
  Ranking ranking(counts.begin(), counts.end());
  std::ranges::stable_sort(ranking, std::greater(), &Ranking::value_type::second);
  ranking.resize(std::min(most, ranking.size()));
  return ranking;
}

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("usage: word_count FILE...");
  const tuned::Cluster cluster = tuned::connect();
  const tuned::TaskOptions options{.max_retries = 2};  // Counts that a node loses are made again.

  std::deque<tuned::Future<Counts>> parts;
  for (int i = 1; i < argc; ++i) {
    parts.push_back(cluster.submit(options, count_words, std::filesystem::absolute(argv[i])));
  }
  while (parts.size() > 1) {  // Nothing here waits, and each part is freed once it is merged.
    parts.push_back(cluster.submit(options, merge, parts[0], parts[1]));
    parts.erase(parts.begin(), parts.begin() + 2);
  }
  for (const auto& [word, count] : cluster.submit(options, commonest, parts[0], 10).get()) {
    std::cout << count << ' ' << word << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
