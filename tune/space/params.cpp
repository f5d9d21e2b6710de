#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuned/tune/params.hpp>

#include "runtime/base/text.hpp"

namespace tuned::tune {
namespace {

template <class Entries>
auto position(Entries& entries, std::string_view name) {
  return std::ranges::lower_bound(entries, name, {}, &Params::Entry::first);
}

constexpr std::array kind_names{"boolean", "integer", "real number", "text"};  // By Value::Kind.

}  // namespace

std::string Value::text() const {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, held_);
}

Params::Params(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) set(name, value);
}

const Value& Params::at(std::string_view name) const {
  const auto found = position(entries_, name);
  if (found != entries_.end() && found->first == name) return found->second;
  std::string known;
  for (const Entry& entry : entries_) known += (known.empty() ? "" : ", ") + entry.first;
  throw Error(ErrorCode::not_found, fmt::format("there is no parameter \"{}\". The space has: {}.",
                                                name, entries_.empty() ? "none" : known));
}

bool Params::contains(std::string_view name) const {
  const auto found = position(entries_, name);
  return found != entries_.end() && found->first == name;
}

Params& Params::set(std::string name, Value value) {
  const auto found = position(entries_, name);
  if (found != entries_.end() && found->first == name) {
    found->second = std::move(value);
  } else {
    entries_.emplace(found, std::move(name), std::move(value));
  }
  return *this;
}

std::string Params::text() const {
  std::string text;
  for (const auto& [name, value] : entries_) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value.text());
  }
  return text;
}

Error Params::misfit(std::string_view name, const Value& value, const std::type_info& wanted) {
  const std::string type = wanted == typeid(std::string) ? "std::string" : demangle(wanted.name());
  return {ErrorCode::invalid_argument,
          fmt::format("the parameter \"{}\" is the {} {}, which does not fit the type {}.", name,
                      kind_names.at(static_cast<std::size_t>(value.kind())), value.text(), type)};
}

}  // namespace tuned::tune
