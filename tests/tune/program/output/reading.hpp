#pragma once

#include <fmt/format.h>

#include <regex>

#include "tests/tune/checks.hpp"
#include "tune/program/output/reader.hpp"

namespace tuned::program {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using testing::refusal;
using ::testing::SizeIs;
using tune::Metrics;
using Values = std::vector<double>;

inline std::vector<Metrics> metrics_of(const std::vector<Row>& rows) {
  std::vector<Metrics> metrics;
  metrics.reserve(rows.size());
  for (const Row& row : rows) metrics.push_back(row.metrics);
  return metrics;
}

/// Byte by byte, as a stream may arrive.
inline std::vector<Metrics> rows_of(const std::string& output, const Reading& reading,
                                    std::optional<double> restored = {}) {
  Reader reader(reading, {}, restored);
  for (const char byte : output) reader.add(Stream::out, {&byte, 1});
  reader.finish();
  reader.conclude();
  return metrics_of(reader.take_rows());
}

inline Values values_of(const std::string& output, const Reading& reading = {"loss"},
                        std::optional<double> restored = {}) {
  Values values;
  for (const Metrics& row : rows_of(output, reading, restored))
    values.push_back(row.at(reading.metric));
  return values;
}

/// The message that stops the search.
inline std::string doubt_about(const std::string& output, const Reading& reading = {"loss"}) try {
  return "no doubt about " + ::testing::PrintToString(values_of(output, reading));
} catch (const Ambiguity& doubt) {
  return doubt.what();
}

/// What the search file says with each line that such a message offers.
inline std::vector<Reading> offered_in(const std::string& message, const std::string& metric) {
  const std::regex line("search file:\n    (metric|parse): '?([^\n]*?)'?(?=\n|$)");
  std::vector<Reading> readings;
  for (std::sregex_iterator found(message.begin(), message.end(), line), end; found != end;
       ++found) {
    const std::string text = std::regex_replace((*found)[2].str(), std::regex("''"), "'");
    readings.push_back((*found)[1] == "metric" ? Reading{text} : Reading{metric, {{metric, text}}});
  }
  return readings;
}

}  // namespace tuned::program
