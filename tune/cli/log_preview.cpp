#include <fmt/format.h>

#include <tuned/tune/setup.hpp>

#include "runtime/base/files/files.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cli/listing.hpp"
#include "tune/cli/dry_run.hpp"
#include "tune/program/output/iterations.hpp"
#include "tune/program/output/metrics_file.hpp"
#include "tune/proto/words.hpp"

namespace tuned::cli {
namespace {

using program::Iteration;
using tune::detail::number_text;

constexpr std::size_t rows_shown = 20;
constexpr std::size_t columns_shown = 6;

std::vector<Iteration> iterations_of(program::Reader& reader, const config::Search& search) {
  program::Iterations counter(search.spec.reading.iteration, 0, {}, true);
  std::vector<Iteration> iterations;
  for (program::Row& row : reader.take_rows()) {
    for (Iteration& next : counter.add(std::move(row))) {
      if (next.amends) {
        next.row.metrics.merge(iterations.back().row.metrics);
        iterations.pop_back();
      }
      iterations.push_back(std::move(next));
    }
  }
  if (auto last = counter.release()) iterations.push_back(*std::move(last));
  const int limit = search.options.max_iterations;
  const auto end = std::ranges::find_if(
      iterations, [=](const Iteration& each) { return limit > 0 && each.number >= limit; });
  if (end != iterations.end()) iterations.erase(std::next(end), iterations.end());
  return iterations;
}

const Iteration& scored_of(const std::vector<Iteration>& iterations, const tune::Options& options) {
  const tune::Setup setup{.mode = options.mode.value_or(tune::Mode::min)};
  if (options.score != tune::Score::best) return iterations.back();
  return *std::ranges::min_element(iterations, {}, [&](const Iteration& each) {
    return setup.cost(each.row.metrics.at(options.metric));
  });
}

void print_rows(const std::vector<Iteration>& iterations, const std::string& metric) {
  Row names{metric};
  for (const auto& entry : iterations.back().row.metrics) {
    if (entry.first != metric && names.size() < columns_shown) names.push_back(entry.first);
  }
  std::vector<Row> rows{{"ITERATION"}};
  rows[0].insert(rows[0].end(), names.begin(), names.end());
  for (std::size_t at = 0; at < iterations.size(); ++at) {
    if (at == rows_shown / 2 && iterations.size() > rows_shown) {
      rows.emplace_back(names.size() + 1, "...");
      at = iterations.size() - rows_shown / 2;
    }
    const tune::Metrics& metrics = iterations[at].row.metrics;
    Row& row = rows.emplace_back(Row{std::to_string(iterations[at].number)});
    for (const std::string& name : names)
      row.push_back(metrics.contains(name) ? number_text(metrics.at(name)) : "");
  }
  print_table(rows);
}

}  // namespace

int preview_log(const config::Search& search, const std::filesystem::path& log, bool json) {
  const program::Reading& reading = search.spec.reading;
  if (program::is_measured(reading.metric)) {
    throw Error(ErrorCode::invalid_argument,
                reading.metric + " is measured, and not read from a log.");
  }
  const std::string text = read_whole(log);
  program::Reader reader(reading);
  if (reading.metrics_file.empty()) {
    reader.add(program::Stream::out, text);
  } else {
    for (const auto& entry : program::MetricsText(reading).new_entries(text, true))
      reader.add(entry, 0);
  }
  reader.finish();
  reader.conclude();
  const std::vector<Iteration> iterations = iterations_of(reader, search);
  if (iterations.empty()) throw Error(ErrorCode::failed, reader.lack());
  const Iteration& scored = scored_of(iterations, search.options);
  const std::string unit =
      reader.units().contains(reading.metric) ? reader.units().at(reading.metric) : "";
  if (json) {
    Json all{{"iterations", Json::array()}, {"scored_iteration", scored.number}, {"unit", unit}};
    for (const Iteration& each : iterations)
      all["iterations"].push_back({{"iteration", each.number}, {"metrics", each.row.metrics}});
    print_json(all);
    return 0;
  }
  print_rows(iterations, reading.metric);
  fmt::print("The trial's {} would be {}{}, from iteration {}.\n", printable(reading.metric),
             number_text(scored.row.metrics.at(reading.metric)),
             unit.empty() ? "" : ' ' + printable(unit), scored.number);
  return 0;
}

}  // namespace tuned::cli
