#include <array>

#include "tests/system/fuzz/target.hpp"
#include "tune/program/output/reader.hpp"

namespace tuned::fuzz {
namespace {

using program::Reader;
using program::Reading;

struct Outcome {
  std::vector<std::string> rows;  ///< As text, in which NaN equals itself.
  std::string words;
  bool has_failed = false;

  bool operator==(const Outcome&) const = default;
};

Outcome read_in_pieces(const Reading& reading, std::string_view output, std::size_t piece_bytes) {
  Reader reader(reading);
  Outcome outcome;
  try {
    for (Input rest(output); !rest.empty();)
      reader.add(program::Stream::out, rest.take(piece_bytes));
    reader.finish();
    reader.conclude();
    outcome.words = reader.lack() + reader.tail();
  } catch (const Error& error) {
    require(error.code() == ErrorCode::failed ||
                dynamic_cast<const program::Ambiguity*>(&error) != nullptr,
            "a doubtful line fails its trial, or stops the search");
    outcome = {.words = error.what(), .has_failed = true};
  }
  for (const program::Row& taken : reader.take_rows()) {
    const tune::Metrics& row = taken.metrics;
    require(row.contains(reading.metric), "each iteration has the metric");
    std::string& text = outcome.rows.emplace_back();
    for (const auto& [name, value] : row)
      text += '|' + name + '=' + tune::Value(value).text() + '|';
  }
  return outcome;
}

void check(std::string_view bytes) {
  const std::array<Reading, 3> readings{
      Reading{.metric = "loss"}, Reading{.metric = "val loss", .iteration = "epoch"},
      Reading{.metric = "loss", .patterns = {{"loss", R"(loss=(\S*))"}, {"t", "t ([0-9.]+)"}}}};
  Input input(bytes);
  const Reading& reading = readings.at(input.byte() % readings.size());
  const std::size_t piece_bytes = 1 + input.byte() % 16;
  const std::string output = std::string(input.rest()) + '\n' + reading.metric + "=0.2718281\n";

  const Outcome whole = read_in_pieces(reading, output, output.size());
  require(read_in_pieces(reading, output, piece_bytes) == whole,
          "it does not matter where output is cut");
  require(whole.words.find('\x1b') == std::string::npos, "messages do not steer a terminal");
  if (whole.has_failed) return;
  const auto has_it = [&](const std::string& row) {
    return row.find('|' + reading.metric + "=0.2") != std::string::npos;
  };
  require(std::ranges::any_of(whole.rows, has_it), "no output hides a plain line that follows it");
}

}  // namespace

Target metric_lines() {
  return {
      "metric_lines",
      check,
      {"00loss=0.5 acc: 97.5% lr=1e-3\nloss: tensor([0.25]) 'top 1': np.float32(.5) a.cc:7\n",
       "01{\"loss\": NaN, \"in\": {\"a\": \"1.5\", \"b\": [1, {\"c\": 2}]}, \"d\": -Infinity}\n",
       "12epoch: 3/10 val loss = 1.0D-3 n=1,234 x=*** y=\xe2\x88\x92.2 z=1 000 w=3x10\n",
       "03\x1b[32mloss=1\x1b[0m\rloss=22\b\n\x1b[2Aloss=3\n\x1b]title\a\x1b[Gloss=4\n",
       "05\rEpoch 1: 10%| loss=2\rEpoch 2: 10%| loss=1\nBest loss: 1\n",
       "06{\n\"a\": {\"t\": \"3 ms\"}\n}\n", "24t 1.5e3 loss=-inf\nat -2.5 loss=7%\n"}};
}

}  // namespace tuned::fuzz
