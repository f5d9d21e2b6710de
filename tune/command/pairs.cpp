#include "tune/command/pairs.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "tune/command/numbers.hpp"

namespace tuned::command {
namespace {

using Json = nlohmann::json;

constexpr std::size_t none = std::string_view::npos;
constexpr std::size_t max_name_bytes = 200;
constexpr std::size_t max_json_name_bytes = 500;

bool is_letter(char byte) {
  return std::isalpha(static_cast<unsigned char>(byte)) != 0 || (byte & 0x80) != 0;
}

bool is_in_a_name(char byte) {
  return is_letter(byte) || (byte >= '0' && byte <= '9') ||
         std::string_view("_-./@").find(byte) != none;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// Collects the numbers of a JSON object as they are parsed, apart from those in lists.
class JsonNumbers final : public Json::json_sax_t {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool number_integer(number_integer_t value) override { return add(static_cast<double>(value)); }
  bool number_unsigned(number_unsigned_t value) override { return add(static_cast<double>(value)); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }

  bool string(string_t& text) override {
    const std::optional<Number> number = number_at(text);
    return !number || number->size < text.size() || add(number->value);
  }

  bool key(string_t& key) override {
    name_.resize(starts_.back());
    name_ += starts_.size() > 1 ? '/' + key : key;
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    starts_.push_back(name_.size());
    return true;
  }

  bool end_object() override {
    name_.resize(starts_.back());
    starts_.pop_back();
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    ++open_lists_;
    return true;
  }

  bool end_array() override {
    --open_lists_;
    return true;
  }

  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

  std::vector<Pair> pairs;

 private:
  bool add(double value) {
    // Each inner name repeats the outer ones, so long ones would multiply the size of the line.
    if (open_lists_ == 0 && name_.size() <= max_json_name_bytes) pairs.push_back({name_, value});
    return true;
  }

  std::string name_;
  std::vector<std::size_t> starts_;  ///< In `name_`, of the key of each open object.
  std::size_t open_lists_ = 0;
};

/// Nothing unless the line is one object.
std::optional<std::vector<Pair>> json_pairs(std::string_view line) {
  if (!line.starts_with('{') || !line.ends_with('}')) return std::nullopt;
  // Python writes NaN and Infinity, which JSON lacks.
  static const RE2 not_finite(R"(([:,\[]\s*)(NaN|-?Infinity)\b)", RE2::Latin1);
  std::string text(line);
  RE2::GlobalReplace(&text, not_finite, R"(\1"\2")");
  JsonNumbers numbers;
  if (!Json::sax_parse(text, &numbers)) return std::nullopt;
  return std::move(numbers.pairs);
}

/// The name with which `before` ends, or nothing.
std::string_view name_ending(std::string_view before, const Reading& reading) {
  if (before.ends_with('"') || before.ends_with('\'')) {
    const char quote = before.back();
    before.remove_suffix(1);
    const std::size_t start = before.rfind(quote);
    return start == none ? "" : before.substr(start + 1);
  }
  for (const std::string_view wanted :
       {std::string_view(reading.metric), std::string_view(reading.iteration)}) {
    if (wanted.empty() || !before.ends_with(wanted)) continue;
    const std::string_view lead = before.substr(0, before.size() - wanted.size());
    if (lead.empty() || !is_in_a_name(lead.back()) || lead.ends_with("..")) return wanted;
  }
  std::size_t start = before.size();
  while (start > 0 && is_in_a_name(before[start - 1])) --start;
  const std::string_view name = before.substr(start);
  // `--rate=0.1` is an echo of the command, and no result.
  return std::ranges::any_of(name, is_letter) && !name.starts_with('-') ? name : "";
}

/// Past what libraries put around a number, as in `tensor(0.5)` or `"0.5"`.
std::string_view unwrapped(std::string_view text) {
  static const RE2 wrapper(R"([ \t]*(?:["']|(?:tensor|[aA]rray|(?:np|numpy)\.\w+)\(\[*)?)",
                           RE2::Latin1);
  re2::StringPiece rest(text.data(), text.size());
  RE2::Consume(&rest, wrapper);
  return {rest.data(), rest.size()};
}

/// Such as `learner.cc:767`.
bool is_a_place(std::string_view name, std::string_view from_sign) {
  static const RE2 file(R"(.*\.(?:[ch](?:c|pp|xx|u)?|py|rs|go|java|js|jl|[fF]\d*|R|sh))",
                        RE2::Latin1);
  return from_sign.starts_with(':') && RE2::FullMatch({name.data(), name.size()}, file);
}

}  // namespace

std::vector<Pair> pairs_in(std::string_view line, const Reading& reading) {
  line = trimmed(line);
  if (auto pairs = json_pairs(line)) return *std::move(pairs);
  std::vector<Pair> pairs;
  for (std::size_t start = 0, sign = 0; (sign = line.find_first_of("=:", start)) != none;
       start = sign + 1) {
    std::string_view before = line.substr(0, sign);
    before = trimmed(before.substr(sign - std::min(sign, max_name_bytes)));
    const std::string_view name = name_ending(before, reading);
    const std::string_view text = unwrapped(line.substr(sign + 1));
    const std::optional<Number> number = name.empty() ? std::nullopt : number_at(text);
    if (!number || (name != reading.metric && is_a_place(name, line.substr(sign)))) continue;
    Pair& pair = pairs.emplace_back(Pair{std::string(name), number->value});
    const std::string_view rest = text.substr(number->size);
    const bool is_one_of_many = text.data()[-1] == '[' && !rest.starts_with(']');
    const bool counts_to_a_total = name == reading.iteration && rest.starts_with('/');
    if (may_go_on(text.substr(0, number->size), rest) ? !counts_to_a_total : is_one_of_many) {
      const std::string_view shown = text.substr(0, number->size + 24);
      pair.doubt = shown.substr(0, shown.find_first_of(" \t", number->size + 3));
    }
  }
  return pairs;
}

}  // namespace tuned::command
