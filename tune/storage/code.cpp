#include "tune/storage/code.hpp"

#include <fmt/format.h>

#include <map>
#include <utility>
#include <vector>

#include "runtime/proto/base.pb.h"
#include "runtime/store/hash.hpp"
#include "tune/space/text.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t max_changes_named = 3;

/// By kind and name.
using Parts = std::map<std::pair<std::string, std::string>, std::string>;

Parts parts_of(const proto::Code& code) {
  Parts parts;
  for (const proto::Code::Part& part : code.parts()) {
    parts[{part.kind(), part.name()}] = part.content();
  }
  return parts;
}

}  // namespace

proto::Code code_of(const std::string& launch, const Recipe& recipe) {
  tuned::proto::Launch shipped;
  shipped.ParseFromString(launch);
  proto::Code code;
  const auto add = [&code](const char* kind, const std::string& name, const std::string& content) {
    proto::Code::Part& part = *code.add_parts();
    part.set_kind(kind);
    part.set_name(as_utf8(name));
    part.set_content(as_utf8(content));
  };
  for (const tuned::proto::File& file : shipped.code().files()) {
    if (code.parts().empty()) {
      add("program", "", file.hash());
    } else if (file.system_path().empty()) {
      add("library", std::filesystem::path(file.name()).filename(), file.hash());
    }
  }
  for (const tuned::proto::File& file : shipped.files()) {
    if (file.name() != recipe.search_file.native()) add("file", file.name(), file.hash());
  }
  if (!recipe.command.empty()) add("command", "", recipe.command);
  return code;
}

std::string version_of(const proto::Code& code) {
  runtime::Hasher hasher;
  for (const auto& [key, content] : parts_of(code)) {
    hasher.add(fmt::format("{1}{0}{2}{0}{3}{0}", '\0', key.first, key.second, content));
  }
  return hasher.finish().substr(0, code_version_length);
}

std::string difference(const proto::Code& before, const proto::Code& now) {
  std::vector<std::string> changes;
  const auto note = [&changes](const Parts::key_type& key, const char* what) {
    changes.push_back(fmt::format("the {}{}{} {}", key.first, key.second.empty() ? "" : " ",
                                  printable(key.second), what));
  };
  Parts former = parts_of(before);
  for (const auto& [key, content] : parts_of(now)) {
    const auto old = former.extract(key);
    if (!old || old.mapped() != content) note(key, old ? "has changed" : "is new");
  }
  for (const auto& entry : former) note(entry.first, "is gone");
  if (const std::size_t count = changes.size(); count > max_changes_named) {
    changes.resize(max_changes_named);
    changes.push_back(fmt::format("and {} more", count - max_changes_named));
  }
  return fmt::format("{}", fmt::join(changes, ", "));
}

}  // namespace tuned::tune::detail
