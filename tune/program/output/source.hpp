#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tune/program/output/text/line_kind.hpp"
#include "tune/program/output/text/subjects.hpp"

namespace tuned::program {

/// One place in the output where the metric has a value.
struct Mention {
  Pair pair;  ///< Its name is the whole path, where that only ends in the metric's.
  std::string line{};
  LineKind kind{};
  std::optional<double> epoch{};
  std::string heading{};  ///< As a pattern sees it.
  std::string section{};  ///< Such as "Validation/", where its line does not say what it is about.
  std::string title{};
  Subjects subjects{};
  int stream = 0;
  bool is_headed = false;    ///< The first since a line such as "Epoch 3/10".
  bool is_an_entry = false;  ///< Of a document or a file, where no word can lengthen its name.
  bool is_read = true;       ///< False for a number that follows the name with no sign between.
  double heading_epoch = 0;  ///< Of the last line such as "Epoch 3/10".
};

/// What a user's pattern captures in the line of `place`, below its heading or its title.
[[nodiscard]] std::optional<Pair> captured(const std::string& name, const re2::RE2& pattern,
                                           const Mention& place);
/// Whether `mention` names a later epoch than `before`, or a later step.
[[nodiscard]] bool names_a_later_count(const Mention& mention, const Mention& before);

/// Stops the search: output or checkpoints can be understood in two ways, and the user must say
/// which is meant.
class Ambiguity : public Error {
 public:
  explicit Ambiguity(const std::string& text) : Error(ErrorCode::invalid_argument, text) {}
};

/// Decides which mentions are iterations. The metric has one source, a label on one kind of line.
/// Any other mention must repeat one of its values, and members throw Ambiguity where it does not.
class Source {
 public:
  /// `restored` is the value at the checkpoint from which the run goes on.
  Source(std::string metric, std::optional<double> restored)
      : metric_(std::move(metric)), restored_(restored) {}

  /// Returns whether the mention is a new iteration.
  [[nodiscard]] bool add(Mention mention);
  /// Whether a place where the metric has no number is on the source's kind of line.
  [[nodiscard]] bool owns(const Mention& gap) const;
  /// The newest iteration, if any.
  [[nodiscard]] const std::optional<Mention>& newest() const { return newest_; }
  [[nodiscard]] const std::vector<Mention>& examples() const { return examples_; }
  /// Whether a mention has a value that the source has not had so far.
  [[nodiscard]] bool has_a_rival() const { return newest_ && !unmatched_.empty(); }
  /// For a run that has ended. With `is_cut_short`, its next value may have been about to come.
  void finish(bool is_cut_short) const;
  /// Where there is no source: the line of a search file that reads a mention, or nothing.
  [[nodiscard]] std::string selector_of_unread() const;

 private:
  [[nodiscard]] bool has_another_subject(const Mention& mention) const;
  [[nodiscard]] bool takes_over(const Mention& mention) const;
  [[nodiscard]] bool is_a_summary(const Mention& mention) const;
  [[nodiscard]] bool is_from_before(const Mention& mention) const;
  [[nodiscard]] bool repeats_any(const Number& number) const;
  void accept(Mention mention);
  void keep_as_example(const Mention& mention);

  std::string metric_;
  std::optional<double> restored_;
  LineKind kind_;
  int stream_ = 0;
  std::optional<Mention> newest_;
  std::size_t count_ = 0;
  bool has_one_an_epoch_ = true;
  bool is_always_headed_ = true;
  std::map<double, double> values_;  ///< Each value, with its rounding error.
  /// For each other kind and stream: how many of the source's values it has repeated, one by one.
  std::map<std::pair<LineKind, int>, std::size_t> repeats_;
  std::set<LineKind> announcers_;   ///< Kinds that printed a value just before the source.
  std::set<Subjects> subjects_;     ///< Of its values.
  std::vector<Mention> unmatched_;  ///< They may yet match the source's next value.
  std::vector<Mention> examples_;   ///< The first of each kind, to check a selector against.
};

}  // namespace tuned::program
