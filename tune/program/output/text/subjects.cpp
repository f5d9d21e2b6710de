#include "tune/program/output/text/subjects.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "tune/program/output/text/pieces.hpp"

namespace tuned::program {
namespace {

constexpr std::size_t max_text_bytes = 2000;

bool is_a_subject(const std::string& word) {
  static const RE2 name(R"((?i).*\.[a-z]\w+|[a-z]{3,}[-_]?\d+)", RE2::Latin1);
  // Samples, hashes and counts are new on each line.
  static const RE2 passing(
      R"((?i).*\.(?:png|jpe?g|gif|svg|bmp|tiff?|webp)|[\da-f]+|(?:epoch|step|batch|iter)\w*-?\d+)",
      RE2::Latin1);
  return RE2::FullMatch(word, name) && !RE2::FullMatch(word, passing);
}

std::set<std::string> without_numbers(const Subjects& names) {
  static const RE2 number(R"([\da-f]*\d[\da-f]*)", RE2::Latin1);
  std::set<std::string> shapes;
  for (std::string name : names) {
    RE2::GlobalReplace(&name, number, "");
    shapes.insert(std::move(name));
  }
  return shapes;
}

/// Whether the number in a name says how far training has come, or is one that Folds judges.
bool is_of_a_series(const std::string& name) {
  static const RE2 progress(
      R"((?i)ckpt|checkpoint|snapshot|weights|train|shard|chunk|batch|epoch|episode|step|iter|)"
      R"(generation|update|fold|seed|(?:^|[^a-z])(?:round|gen|pass|cycle|after|at|subject|class)[^a-z]|)"
      R"(\b(?:cv|split|run|repeat|repetition|replicate|eval|evaluation|validation) #?\d)",
      RE2::Latin1);
  // A step or a hash. model1.pt and model_2.pt may as well be rivals that are evaluated once each.
  static const RE2 model(
      R"((?i)[-_][\da-f]{3,}\.(?:pth?|keras|safetensors|onnx)\b|model.*[-_]\d{3,}\.[a-z])",
      RE2::Latin1);
  static const RE2 data("(?i)(?:set|data|test|val|valid)[-_]?\\d", RE2::Latin1);
  return RE2::PartialMatch(name, progress) ||
         (RE2::PartialMatch(name, model) && !RE2::PartialMatch(name, data));
}

Subjects only_in(const Subjects& these, const Subjects& others) {
  Subjects rest;
  std::ranges::set_difference(these, others, std::inserter(rest, rest.end()));
  return rest;
}

}  // namespace

Subjects subjects_in(std::string_view text) {
  static const RE2 token(R"((\w(?:[-./]?\w)*)(["']?\s*[:=]\s*[-+]?\.?\d)?)", RE2::Latin1);
  Subjects subjects;
  std::string word;
  std::string value;
  for (re2::StringPiece rest = as_piece(text.substr(0, max_text_bytes));
       RE2::FindAndConsume(&rest, token, &word, &value);) {
    if (value.empty() && is_a_subject(word)) subjects.insert(word);
  }
  return subjects;
}

Subjects subjects_of(std::string_view line, const Pair& pair) {
  static const RE2 suffix(
      R"((?i)^\s*%?\s*(?:[(\[]((?:[a-z][\w./-]* ?)+)[)\]]|(?:on |for |with |- )(?:the )?([a-z][\w./-]*\w)(?:$|[^:=\w./-])))",
      RE2::Latin1);
  static const RE2 remark(
      R"((?i)best|better|worse|improv|sav(?:ed|ing)|same|chang|creas|\b(?:new|up|down|ok)\b)",
      RE2::Latin1);
  static const RE2 file(file_after_a_value, RE2::Latin1);
  Subjects subjects = subjects_in(line.substr(0, pair.name_at));
  const std::string_view tail =
      line.substr(std::min(pair.number_at + pair.number.size, line.size()), max_text_bytes);
  std::string name;
  std::string other_name;
  if (RE2::PartialMatch(as_piece(tail), file, &name)) {
    subjects.merge(subjects_in(name));
  } else if (RE2::PartialMatch(as_piece(tail), suffix, &name, &other_name) &&
             !RE2::PartialMatch(name + other_name, remark)) {
    subjects.insert(name + other_name);
  }
  return subjects;
}

bool are_different(const Subjects& now, const Subjects& before, bool has_come_before) {
  const Subjects gained = only_in(now, before);
  const Subjects lost = only_in(before, now);
  return !gained.empty() && !lost.empty() &&
         (has_come_before || without_numbers(gained) != without_numbers(lost) ||
          !std::ranges::all_of(gained, is_of_a_series));
}

}  // namespace tuned::program
