#pragma once

#include <array>
#include <deque>
#include <set>
#include <tuned/tune/params.hpp>

#include "tune/program/output/blanks.hpp"
#include "tune/program/output/folds.hpp"
#include "tune/program/output/missed_values.hpp"
#include "tune/program/output/scanner.hpp"
#include "tune/program/output/text/line_joiner.hpp"

namespace tuned::program {

enum class Stream { out, err };

/// One value of the metric from its source, with the other metrics since the last.
struct Row {
  tune::Metrics metrics;
  double time_s = 0;  ///< When it was printed.
  /// Set where the row was complete only when the next epoch began: how long its own was shown.
  std::optional<double> span_s{};
  bool amends = false;  ///< It corrects the row before.
};

/// Finds the iterations in one run's output, or in the entries of its metrics file.
class Reader {
 public:
  /// Gives the first unit that the experiment has seen for a name, which may be this one.
  using FirstUnit = std::function<std::string(const std::string& name, const std::string& unit)>;

  /// Throws `invalid_argument` for a pattern that makes no sense. Without `first_unit`, this run's
  /// first units stand. `restored` is the metric's value at the checkpoint that the run starts
  /// from.
  explicit Reader(Reading reading, FirstUnit first_unit = {}, std::optional<double> restored = {});
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() = default;

  // These throw Ambiguity where the metric has two sources, and `failed` where it is no number.

  void add(Stream stream, std::string_view bytes, double now_s = 0);
  void add(const Entry& entry, double now_s);
  /// The last line needs no end.
  void finish();
  /// Call after a successful run: throws for an open ambiguity, and adds a NaN row if it diverged.
  void conclude();
  /// Call after tuned has ended the run: still throws for an ambiguity in what it has printed.
  void cut_short() const { require_one_reading(true); }
  /// For a run ended at max_iterations or a target: throws where further folds were to come.
  void require_all_folds() const { folds_.require_no_more(reading_.metric, source_.examples()); }

  [[nodiscard]] bool has_rows() const { return !rows_.empty(); }
  [[nodiscard]] std::vector<Row> take_rows() { return std::exchange(rows_, {}); }
  /// How many passages have held the metric, iterations or not.
  [[nodiscard]] std::size_t lines_with_the_metric() const { return lines_with_the_metric_; }
  [[nodiscard]] bool holds_a_bar() const {
    return streams_[0].holds_a_bar() || streams_[1].holds_a_bar();
  }
  /// What was printed after the last iteration.
  [[nodiscard]] const tune::Metrics& trailing() const { return pending_; }
  /// The unit of each name that has one.
  [[nodiscard]] const std::map<std::string, std::string>& units() const { return units_; }
  /// The error text for a run without iterations: what it printed instead, and what to do.
  [[nodiscard]] std::string lack() const;
  /// The last lines under a heading, each after a line break; or nothing.
  [[nodiscard]] std::string tail() const;

 private:
  void read(const Passage& passage, Stream stream);
  [[nodiscard]] bool read_document(const Passage& passage, Stream stream);
  void take(Findings findings, Stream stream, double time_s);
  void take_gap(Mention gap, double time_s);
  void settle_gaps(const Mention& newest);
  void require_one_reading(bool is_cut_short) const;
  void require_an_end(const std::optional<Headings::Unended>& section) const;
  void apply_patterns(const std::string& line, Findings& findings);
  [[nodiscard]] bool has_a_pattern_for_headings() const;
  void keep(std::vector<Pair> pairs, bool is_beside_the_metric);
  [[nodiscard]] bool convert(const std::string& name, Number& number);

  Reading reading_;
  FirstUnit first_unit_;
  Headings headings_;
  Scanner scanner_;
  MissedValues missed_;
  std::array<LineJoiner, 2> streams_;
  Source source_;
  Blanks blanks_;
  Folds folds_;
  std::map<LineKind, std::size_t> early_blanks_;  ///< Counted before the source was known.
  bool skips_text_ = false;  ///< The metric's pattern has passed over text in place of a value.
  std::optional<Mention> unreadable_;  ///< On the source's kind of line, since the last row.
  tune::Metrics pending_;
  std::vector<Row> rows_;
  std::size_t lines_with_the_metric_ = 0;
  bool has_bar_given_a_row_ = false;
  std::map<std::string, std::string> units_;
  std::set<std::string> names_;
  std::map<std::string, std::size_t> families_;  ///< How many names differ only in their digits.
  std::deque<std::string> last_lines_;
};

}  // namespace tuned::program
