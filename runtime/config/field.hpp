#pragma once

#include <climits>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuned/resources.hpp>
#include <vector>

#include "runtime/config/document.hpp"

namespace tuned::config {

using Names = std::vector<std::string>;
/// For a name that other tools use, what to write here.
using Hints = std::map<std::string, std::string>;

/// " Did you mean x?" for the nearest of `names`, or else the list of them.
[[nodiscard]] std::string suggestion(const std::string& given, const Names& names);

[[nodiscard]] std::string with_home(const std::string& path);

/// A value in a document, with its path of keys. Members throw errors that name path and line.
class Field {
 public:
  /// `file` must outlive it.
  Field(Element::Pointer node, const std::string& file) : node_(std::move(node)), file_(&file) {}

  [[nodiscard]] const Element& node() const { return *node_; }
  [[nodiscard]] bool is_scalar() const { return node_->kind == Element::Kind::scalar; }
  [[nodiscard]] bool is_list() const { return node_->kind == Element::Kind::list; }
  [[nodiscard]] bool is_map() const { return node_->kind == Element::Kind::map; }
  /// Nothing, `null` or `~`.
  [[nodiscard]] bool is_null() const;
  /// Of an entry of a map.
  [[nodiscard]] const std::string& key() const { return key_->text; }

  /// A copy of this field that has `text` as its value.
  [[nodiscard]] Field with_text(std::string text) const;

  [[noreturn]] void fail(const std::string& message) const;
  /// As "needs WANTED, but has THIS."
  [[noreturn]] void refuse(const std::string& wanted) const;
  /// Returns `work()`. An Error that it throws gets this field's path and line.
  template <class Work>
  auto blamed(const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      fail(error.what());
    }
  }

  [[nodiscard]] const std::string& text() const;
  /// With a leading `~/` as a shell would have it.
  [[nodiscard]] std::string path() const { return with_home(text()); }
  [[nodiscard]] double real() const;
  [[nodiscard]] double amount() const;  ///< 0 or more.
  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] int count(int least = 0, int most = INT_MAX) const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] std::uint64_t bytes() const;
  [[nodiscard]] double seconds() const;
  /// The value's index in `names`, ignoring case and taking `-` for `_`.
  [[nodiscard]] std::size_t one_of(const Names& names, const Hints& synonyms = {}) const;

  /// A value that is no list counts as a list of one.
  [[nodiscard]] std::vector<Field> items() const;
  [[nodiscard]] Names texts() const;
  [[nodiscard]] std::vector<Field> entries() const;
  [[nodiscard]] std::map<std::string, std::string> text_map() const;

  /// Refuses a map with any other key.
  void allow_only(const Names& keys, const Hints& hints = {}) const;
  /// Nothing also where the key has no value.
  [[nodiscard]] std::optional<Field> find(const std::string& key) const;
  /// Sets `into` to `key`'s value, as read by `member`, if the key is there.
  template <class Value, class Member, class... Arguments>
  void read(const std::string& key, Value& into, Member member, Arguments... arguments) const {
    if (const auto field = find(key)) into = ((*field).*member)(arguments...);
  }
  void read_count(const std::string& key, int& into, int least = 0) const {
    read(key, into, &Field::count, least, INT_MAX);
  }

 private:
  Element::Pointer node_;
  const std::string* file_;
  Element::Pointer key_;
  std::string path_;
};

[[nodiscard]] Resources read_resources(const Field& field);

}  // namespace tuned::config
