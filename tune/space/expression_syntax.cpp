// From an expression's text to its tree, and back.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <set>
#include <utility>

#include "runtime/base/text.hpp"
#include "tune/space/expression.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t max_unquoted_name_bytes = 256;
constexpr std::size_t max_quoted_columns = 60;

struct SyntaxFault {
  std::size_t place = 0;
  std::string message;
};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_in_words(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return code >= 0x80 || std::isalnum(code) != 0 || letter == '_' || letter == '.';
}

bool is_keyword(std::string_view text) {
  constexpr std::array keywords{"and", "or", "not", "in", "true", "false"};
  return std::ranges::any_of(keywords, [text](const char* word) { return is_word(text, word); });
}

bool starts_a_number(std::string_view text) {
  return !text.empty() && (is_digit(text.front()) || text.front() == '.');
}

std::string enclosed(std::string_view text, char quote) {
  std::string spelled(1, quote);
  for (const char letter : text) {
    if (letter == quote || letter == '\\') spelled += '\\';
    spelled += letter;
  }
  return spelled += quote;
}

/// By recursive descent, with Python's precedence. Its members throw SyntaxFault.
class ExpressionParser {
 public:
  ExpressionParser(std::string_view source, const Domains& domains)
      : source_(source), domains_(domains) {}

  Term whole() {
    Term term = any();
    if (!rest().empty()) fail_for("an operator");
    return term;
  }

 private:
  using Kind = Term::Kind;
  using Rule = Term (ExpressionParser::*)();
  using Signs = std::initializer_list<std::string_view>;

  Term any() { return chain(Kind::any, {"or", "||"}, &ExpressionParser::all); }
  Term all() { return chain(Kind::all, {"and", "&&"}, &ExpressionParser::negation); }
  Term sum() { return chain(Kind::sum, {"+", "-"}, &ExpressionParser::product); }
  Term product() { return chain(Kind::product, {"*", "//", "/", "%"}, &ExpressionParser::unary); }

  Term negation() {
    if (!known_name().empty() || !take("not")) return comparison();
    return around(Kind::negation, nested(&ExpressionParser::negation));
  }

  Term comparison() {
    Term left = sum();
    if (take("in")) return membership(std::move(left));
    if (take("not")) {
      expect("in");
      return around(Kind::negation, membership(std::move(left)));
    }
    Term term = around(Kind::comparison, std::move(left));
    while (const auto sign = take_one({"==", "!=", "<=", ">=", "<", ">"})) {
      term.operands.push_back(compared_with(term.operands.back()));
      term.operands.back().sign = *sign;
    }
    return unwrapped(std::move(term));
  }

  Term membership(Term left) {
    const auto opening = take_one({"[", "("});
    if (!opening) fail_for("a list, such as [1, 2],");
    const std::string_view closing = opening == "[" ? "]" : ")";
    Term term = around(Kind::membership, std::move(left));
    while (!take(closing)) {
      term.operands.push_back(compared_with(term.operands.front()));
      if (take(",")) continue;
      expect(closing);
      break;
    }
    return term;
  }

  /// What `left` is compared with, which may be one of its listed texts without quotes.
  Term compared_with(const Term& left) {
    const std::string_view word = rest().substr(0, rest().find_first_of(" \t\r\n,)]&|"));
    const auto found = left.kind == Kind::name ? domains_.find(left.name) : domains_.end();
    if (found != domains_.end() && !word.empty() && !domains_.contains(word)) {
      const Value text(word);
      const Domain& domain = *found->second;
      if (domain.fallback() == text || std::ranges::count(domain.values(), text) > 0) {
        return {.place = std::exchange(at_, at_ + word.size()), .value = text};
      }
    }
    return nested(&ExpressionParser::sum);
  }

  Term unary() {
    if (known_name().empty()) {
      if (take("-")) return around(Kind::minus, nested(&ExpressionParser::unary));
      if (take("!")) return around(Kind::negation, nested(&ExpressionParser::unary));
      if (take("+")) return nested(&ExpressionParser::unary);
    }
    Term term = around(Kind::power, primary());
    if (take("**")) term.operands.emplace_back(nested(&ExpressionParser::unary)).sign = "**";
    return unwrapped(std::move(term));
  }

  Term primary() {
    const std::string_view known = known_name();
    const std::size_t place = at_;
    if (known.empty()) {
      if (take("(")) {
        Term term = nested(&ExpressionParser::any);
        expect(")");
        return term;
      }
      if (take("`")) return {.kind = Kind::name, .place = place, .name = quoted('`')};
      if (const auto quote = take_one({"\"", "'"}))
        return {.place = place, .value = quoted(quote->front())};
      if (starts_a_number(rest())) return number();
      if (const auto truth = take_one({"true", "false"}))
        return {.place = place, .value = truth == "true"};
      if (word().empty() || is_keyword(word())) fail_for("a parameter or a value");
    }
    Term term{.kind = Kind::name, .place = place};
    term.name = known.empty() ? word() : known;
    at_ += term.name.size();
    return take("(") ? call(std::move(term)) : term;
  }

  Term call(Term term) {
    term.kind = Kind::call;
    if (term.name != "abs" && term.name != "min" && term.name != "max") {
      throw SyntaxFault{term.place, "the only functions are abs, min and max."};
    }
    do {
      term.operands.push_back(nested(&ExpressionParser::any));
    } while (term.name != "abs" && take(","));
    expect(")");
    return term;
  }

  Term number() {
    const std::size_t place = at_;
    at_ += word().size();
    const bool has_an_exponent = source_[at_ - 1] == 'e' || source_[at_ - 1] == 'E';
    if (has_an_exponent && take_one({"-", "+"})) at_ += word().size();
    const std::optional<Value> value = parse_number(source_.substr(place, at_ - place));
    if (!value) throw SyntaxFault{place, "this is no number. A text needs quotes."};
    return {.place = place, .value = *value};
  }

  /// The text up to the closing `quote`.
  std::string quoted(char quote) {
    const std::size_t place = at_ - 1;
    std::string text;
    for (; at_ < source_.size() && source_[at_] != quote; ++at_) {
      if (source_[at_] == '\\' && at_ + 1 < source_.size()) ++at_;
      text += source_[at_];
    }
    if (at_++ == source_.size()) throw SyntaxFault{place, "this quote is never closed."};
    return text;
  }

  Term chain(Kind kind, Signs signs, Rule operand) {
    Term term = around(kind, (this->*operand)());
    while (const auto sign = take_one(signs)) {
      term.operands.emplace_back((this->*operand)()).sign = *sign;
    }
    return unwrapped(std::move(term));
  }

  Term nested(Rule rule) {
    if (++depth_ > Expression::max_depth) {
      throw SyntaxFault{
          at_, fmt::format("this is over {} levels deep. Flatten it.", Expression::max_depth)};
    }
    Term term = (this->*rule)();
    --depth_;
    return term;
  }

  static Term around(Kind kind, Term operand) {
    Term term{.kind = kind, .place = operand.place};
    term.operands.push_back(std::move(operand));
    return term;
  }

  static Term unwrapped(Term chain) {
    return std::move(chain.operands.size() == 1 ? chain.operands.front() : chain);
  }

  /// Skips spaces.
  std::string_view rest() {
    at_ = std::min(source_.find_first_not_of(" \t\r\n", at_), source_.size());
    return source_.substr(at_);
  }

  std::string_view word() {
    const std::string_view text = rest();
    return {text.begin(), std::ranges::find_if_not(text, is_in_words)};
  }

  /// The longest name of a parameter that comes next, and does not end within a word.
  std::string_view known_name() {
    const std::string_view text = rest();
    if (domains_.empty()) return {};
    for (std::size_t size = std::min(text.size(), max_unquoted_name_bytes); size > 0; --size) {
      if (size < text.size() && is_in_words(text[size - 1]) && is_in_words(text[size])) continue;
      if (domains_.contains(text.substr(0, size))) return text.substr(0, size);
    }
    return {};
  }

  bool take(std::string_view sign) {
    const bool is_next =
        is_in_words(sign.front()) ? is_word(word(), sign) : rest().starts_with(sign);
    if (is_next) at_ += sign.size();
    return is_next;
  }

  std::optional<std::string_view> take_one(Signs signs) {
    for (const std::string_view sign : signs) {
      if (take(sign)) return sign;
    }
    return std::nullopt;
  }

  void expect(std::string_view sign) {
    if (!take(sign)) fail_for(fmt::format("\"{}\"", sign));
  }

  [[noreturn]] void fail_for(std::string_view wanted) {
    constexpr std::array<std::pair<char, std::string_view>, 5> hints{
        {{'=', " Compare with ==, <= or >=."},
         {'&', " Write and."},
         {'|', " Write or."},
         {'^', " Write ** for a power."},
         {'{', " Write a parameter without braces."}}};
    std::string message = fmt::format("{} must come here.", wanted);
    for (const auto& [letter, hint] : hints) {
      if (rest().starts_with(letter)) message += hint;
    }
    throw SyntaxFault{at_, message};
  }

  std::string_view source_;
  const Domains& domains_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

void collect_names(const Term& term, std::set<std::string>& names) {
  if (term.kind == Term::Kind::name) names.insert(term.name);
  for (const Term& operand : term.operands) collect_names(operand, names);
}

std::string spelled(const Term& term);

/// In parentheses unless it binds tighter than `outer`.
std::string spelled_within(const Term& term, Term::Kind outer) {
  return term.kind > outer ? spelled(term) : fmt::format("({})", spelled(term));
}

std::string spelled(const Term& term) {
  using Kind = Term::Kind;
  if (term.kind == Kind::name) return spelled_name(term.name);
  if (term.kind == Kind::constant) {
    const std::string text = term.value.text();
    return term.value.kind() == Value::Kind::text ? spelled_text(text) : text;
  }
  const bool takes_sums = term.kind == Kind::comparison || term.kind == Kind::call;
  const Kind outer = takes_sums ? Kind::membership : term.kind;
  std::vector<std::string> parts;
  for (const Term& operand : term.operands) {
    const bool has_a_sign = term.kind > Kind::all && !operand.sign.empty();
    parts.push_back(fmt::format("{}{}{}", has_a_sign ? operand.sign : "", has_a_sign ? " " : "",
                                spelled_within(operand, outer)));
  }
  switch (term.kind) {
    case Kind::any:
      return fmt::format("{}", fmt::join(parts, " or "));
    case Kind::all:
      return fmt::format("{}", fmt::join(parts, " and "));
    case Kind::negation:
      return "not " + parts.front();
    case Kind::minus:
      return '-' + parts.front();
    case Kind::call:
      return fmt::format("{}({})", term.name, fmt::join(parts, ", "));
    case Kind::membership:
      return fmt::format("{} in [{}]", parts.front(),
                         fmt::join(parts.begin() + 1, parts.end(), ", "));
    default:
      return fmt::format("{}", fmt::join(parts, " "));
  }
}

}  // namespace

Expression::Expression(std::string source, const Domains& domains) : source_(std::move(source)) {
  try {
    root_ = ExpressionParser(source_, domains).whole();
  } catch (const SyntaxFault& fault) {
    fault_ = fault_at(fault.place, fault.message);
  }
  std::set<std::string> names;
  collect_names(root_, names);
  names_.assign(names.begin(), names.end());
}

std::string Expression::fault_at(std::size_t place, std::string_view message) const {
  const std::string whole = clip(source_, max_quoted_columns);
  if (place >= source_.size()) return fmt::format("at the end of \"{}\": {}", whole, message);
  if (place == 0) return fmt::format("at the start of \"{}\": {}", whole, message);
  return fmt::format("at \"{}\" in \"{}\": {}", clip(source_.substr(place), max_quoted_columns / 2),
                     whole, message);
}

std::string Expression::text() const { return spelled(root_); }

std::string spelled_name(std::string_view name) {
  const bool is_plain = !name.empty() && std::ranges::all_of(name, is_in_words) &&
                        !starts_a_number(name) && !is_keyword(name);
  return is_plain ? std::string(name) : enclosed(name, '`');
}

std::string spelled_text(std::string_view text) { return enclosed(text, '\''); }

std::optional<Value> parse_number(std::string_view text) {
  std::string digits(text.substr(text.starts_with('+') ? 1 : 0));
  std::erase(digits, '_');
  const auto reads_as = [&digits](auto& number) {
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return error == std::errc() && end == digits.data() + digits.size();
  };
  if (std::int64_t whole = 0; reads_as(whole)) return whole;
  if (double real = 0; reads_as(real) && std::isfinite(real)) return real;
  return std::nullopt;
}

bool is_word(std::string_view text, std::string_view word) {
  return std::ranges::equal(text, word, {},
                            [](unsigned char letter) { return std::tolower(letter); });
}

}  // namespace tuned::tune::detail
