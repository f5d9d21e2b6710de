#include "tune/program/arguments/placeholders.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>
#include <charconv>
#include <functional>

#include "runtime/base/shell_words.hpp"

namespace tuned::program {
namespace {

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

bool looks_like_a_name(std::string_view text) {
  const auto fits = [](char letter) {
    return is_word_letter(letter) || letter == '.' || letter == '-';
  };
  return !text.empty() &&
         (std::isalpha(static_cast<unsigned char>(text[0])) != 0 || text[0] == '_') &&
         std::ranges::all_of(text, fits) && text.find("..") == std::string_view::npos;
}

/// The name of the `{name}` with which `text` starts, or nothing.
std::string name_at(std::string_view text, const Spellings& parameters) {
  const std::size_t end =
      text.starts_with('{') ? text.find_first_of("{}\r\n", 1) : std::string_view::npos;
  if (end == std::string_view::npos || text[end] != '}') return {};
  std::string name(text.substr(1, end - 1));
  return looks_like_a_name(name) || parameters.contains(name) ? name : "";
}

std::string joined(const Words& words) { return fmt::format("{}", fmt::join(words, " ")); }

Words words_of(const tune::Value& value, const Notation& notation) {
  const auto spelling = std::ranges::find(notation.listed, value, &Spelling::value);
  if (spelling != notation.listed.end()) return spelling->words;
  std::string text = plain_text(value);
  if (notation.has_only_whole_reals && text.ends_with(".0")) text.resize(text.size() - 2);
  return {std::move(text)};
}

}  // namespace

std::vector<Piece> pieces_of(std::string_view text, const Spellings& parameters) {
  std::vector<Piece> pieces;
  const auto take_plain = [&](std::size_t size) {
    if (pieces.empty() || pieces.back().is_name) pieces.emplace_back();
    pieces.back().text += text.substr(0, size);
    text.remove_prefix(std::min(size, text.size()));
  };
  while (!text.empty()) {
    const std::string inner = text.starts_with('{') ? name_at(text.substr(1), parameters) : "";
    if (text.starts_with("${")) {
      take_plain(2);
    } else if (!inner.empty() && text.substr(inner.size() + 3).starts_with('}')) {
      text.remove_prefix(1);
      take_plain(inner.size() + 2);
      text.remove_prefix(1);
    } else if (std::string name = name_at(text, parameters); !name.empty()) {
      text.remove_prefix(name.size() + 2);
      pieces.push_back({std::move(name), true});
    } else {
      take_plain(text.find_first_of("${", 1));
    }
  }
  return pieces;
}

std::size_t first_line_size(std::string_view text) {
  const std::size_t end = text.find_first_of("\r\n");
  if (end == std::string_view::npos) return text.size();
  return end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
}

std::string plain_text(const tune::Value& value) {
  if (value.kind() != tune::Value::Kind::real) return value.text();
  std::array<char, 400> digits{};  // The longest has 324 after its point.
  const auto end =
      std::to_chars(digits.begin(), digits.end(), *value.as<double>(), std::chars_format::fixed);
  const std::string text(digits.data(), end.ptr);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

bool is_option(std::string_view word) {
  return word.starts_with('-') && word.find_first_not_of('-') != std::string_view::npos &&
         word[1] != '.' && std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

bool may_take_a_value(std::string_view word) {
  return is_option(word) && word.find('=') == std::string_view::npos;
}

bool has_lists(const Notation& notation) {
  return std::ranges::any_of(notation.listed, &Spelling::is_list);
}

Filling::Filling(const Spellings& spellings, const tune::Params& params,
                 const std::map<std::string, std::string>& others)
    : spellings_(spellings) {
  for (const auto& [name, value] : params) {
    // A trial of another space may have more parameters than the command.
    if (spellings.contains(name)) values_[name] = words_of(value, spellings.at(name));
  }
  for (const auto& [name, text] : others) {
    if (!spellings.contains(name)) values_[name] = {text};
  }
}

bool Filling::means_all(const std::string& name) const {
  return name == all_parameters && !spellings_.contains(name);
}

Words Filling::as_options() const {
  Words options;
  for (const auto& [name, words] : values_) {
    if (spellings_.contains(name) && !words.empty())
      options.push_back(fmt::format("--{}={}", name, joined(words)));
  }
  return options;
}

Words Filling::fill(const Words& words) const {
  Words filled;
  bool follows_an_option = false;
  for (const std::string& word : words) {
    const std::vector<Piece> pieces = pieces_of(word, spellings_);
    const bool is_single = pieces.size() == 1;
    if (!is_single || !pieces[0].is_name) {
      if (auto text = fill_text(word)) filled.push_back(*std::move(text));
    } else if (means_all(pieces[0].text)) {
      std::ranges::move(as_options(), std::back_inserter(filled));
    } else if (const auto value = values_.find(pieces[0].text); value != values_.end()) {
      filled.insert(filled.end(), value->second.begin(), value->second.end());
    } else if (const auto absent = spellings_.find(pieces[0].text);
               follows_an_option && absent != spellings_.end() && !has_lists(absent->second)) {
      filled.pop_back();
    }
    follows_an_option = is_single && may_take_a_value(word);
  }
  return filled;
}

std::string Filling::fill_lines(std::string_view text) const {
  std::string filled;
  while (!text.empty()) {
    const std::size_t size = first_line_size(text);
    filled += fill_text(text.substr(0, size)).value_or("");
    text.remove_prefix(size);
  }
  return filled;
}

std::optional<std::string> Filling::fill_text(std::string_view text) const {
  std::string filled;
  for (const Piece& piece : pieces_of(text, spellings_)) {
    if (!piece.is_name) {
      filled += piece.text;
    } else if (means_all(piece.text)) {
      filled += quoted_line(as_options());  // Quoted, for a shell to split.
    } else if (const auto value = values_.find(piece.text); value != values_.end()) {
      filled += joined(value->second);
    } else {
      return std::nullopt;
    }
  }
  return filled;
}

std::map<std::string, std::string> Filling::variables() const {
  std::map<std::string, std::string> variables;
  for (const auto& [name, words] : values_) {
    if (!spellings_.contains(name)) continue;
    if (name.find('=') == std::string::npos) variables["TUNED_PARAM_" + name] = joined(words);
    std::string for_shells = name;
    std::ranges::replace_if(for_shells, std::not_fn(is_word_letter), '_');
    if (!spellings_.contains(for_shells))
      variables.emplace("TUNED_PARAM_" + for_shells, joined(words));
  }
  return variables;
}

std::map<std::string, std::string> own_names(int trial_id, const Run& run,
                                             const std::string& checkpoint_dir,
                                             int start_iteration) {
  return {{"trial_id", std::to_string(trial_id)},
          {"checkpoint_dir", checkpoint_dir},
          {"start_iteration", std::to_string(start_iteration)},
          {"instance", run.instance},
          {"seed", std::to_string(run.seed)}};
}

std::map<std::string, std::string> own_variables(const std::map<std::string, std::string>& own) {
  return {{"TUNED_TRIAL_ID", own.at("trial_id")},
          {"TUNED_CHECKPOINT_DIR", own.at("checkpoint_dir")},
          {"TUNED_START_ITERATION", own.at("start_iteration")},
          {"TUNED_INSTANCE", own.at("instance")},
          {"TUNED_SEED", own.at("seed")}};
}

}  // namespace tuned::program
