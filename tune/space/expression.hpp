// The expressions of `when` and `forbid`, such as `solver == "sgd" and x * y > 1024`.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <tuned/tune/space.hpp>
#include <unordered_map>
#include <vector>

namespace tuned::tune::detail {

/// Views into a space, by name.
using Domains = std::unordered_map<std::string_view, const Domain*>;

/// A node of an expression's tree. Operators that bind alike share one node, so only nesting makes
/// the tree deep.
struct Term {
  /// From the loosest to the tightest.
  enum class Kind {
    any,
    all,
    negation,
    comparison,
    membership,  ///< Whether the first operand is among the others.
    sum,
    product,
    minus,
    power,
    call,
    name,
    constant
  };

  Kind kind = Kind::constant;
  std::size_t place = 0;  ///< Where it starts in the source.
  std::vector<Term> operands{};
  std::string_view sign{};  ///< The operator between the operand before it and this one.
  std::string name{};       ///< Of a parameter or a function.
  Value value{};
};

/// A parameter's value at a point. It has none where it does not apply, or has yet to be chosen.
struct Reading {
  std::optional<Value> value{};
  bool is_undecided = false;
};

using ReadParameter = std::function<Reading(const std::string& name)>;

/// A condition on parameters, in the logic of SQL: what is computed from a parameter without a
/// value, or by a division by zero, is unknown, and neither that nor its negation holds. So to
/// take a parameter away never makes an expression hold.
class Expression {
 public:
  enum class Verdict { fails, holds, undecided };

  static constexpr int max_depth = 64;

  /// Throws nothing: one that cannot be read has a fault(), and never holds. With `domains`, their
  /// names need no backticks, and their listed texts no quotes.
  explicit Expression(std::string source, const Domains& domains = {});

  [[nodiscard]] const std::string& fault() const { return fault_; }
  /// `message`, after a quotation of the source at `place`.
  [[nodiscard]] std::string fault_at(std::size_t place, std::string_view message) const;
  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] const Term& root() const { return root_; }
  /// The parameters that it reads, each once.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  /// In one spelling, which needs no `domains` to be read. Records store it.
  [[nodiscard]] std::string text() const;

  [[nodiscard]] Verdict verdict(const ReadParameter& read) const;
  [[nodiscard]] bool holds(const Params& params) const;
  /// 0 where it does not hold. Elsewhere at least 1, and more the further it is from failing.
  [[nodiscard]] double margin(const Params& params) const;

 private:
  std::string source_;
  Term root_;
  std::vector<std::string> names_;
  std::string fault_;
};

/// `name` as an expression has it: in backticks, unless it is a plain word.
[[nodiscard]] std::string spelled_name(std::string_view name);
[[nodiscard]] std::string spelled_text(std::string_view text);

/// A boolean is 0 or 1, and a text such as "007" its number. Any integer fits exactly.
[[nodiscard]] std::optional<long double> number_of(const Value& value);
/// A number is true unless it is 0. Of texts, yes, no, on, off, true and false have a truth.
[[nodiscard]] std::optional<bool> truth_of(const Value& value);
/// The integer or finite real that all of `text` spells.
[[nodiscard]] std::optional<Value> parse_number(std::string_view text);
/// Whether `text` is the lower-case `word`, in any case.
[[nodiscard]] bool is_word(std::string_view text, std::string_view word);

}  // namespace tuned::tune::detail
