#include "tune/storage/changes/code.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "net/fd.hpp"
#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/base/text.hpp"
#include "runtime/extension/session.hpp"
#include "runtime/proto/base.pb.h"
#include "tune/storage/files/file_kinds.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_changes_named = 3;
constexpr std::uint64_t max_hashed_data_bytes = std::uint64_t{16} << 20U;

/// A part's kind and name.
using Key = std::pair<std::string, std::string>;
using Parts = std::map<Key, std::string>;

Key limit_key() { return {"setting", "max_iterations"}; }

/// These settings bear only on trials and runs that fail. Their text is empty where they are unset.
bool is_about_failures(const Key& key) {
  return key.first == "setting" && (key.second == "trial_timeout" || key.second == "run_timeout" ||
                                    key.second == "failure_value");
}

double number_at(const Parts& parts, const char* setting) {
  const auto found = parts.find({"setting", setting});
  double number = HUGE_VAL;
  if (found != parts.end())
    std::from_chars(found->second.data(), found->second.data() + found->second.size(), number);
  return number;
}

Parts parts_of(const proto::Code& code) {
  Parts parts;
  for (const proto::Code::Part& part : code.parts()) {
    parts[{part.kind(), part.name()}] = part.content();
  }
  return parts;
}

void add_program(Parts& parts, const tuned::proto::Code& code) {
  for (const tuned::proto::File& file : code.files()) {
    if (&file == &code.files(0)) {
      parts[{"program", ""}] = file.hash();
    } else if (file.system_path().empty()) {
      parts[{"library", fs::path(file.name()).filename()}] = file.hash();
    }
  }
}

/// One program may hold several trainables, and choose among them as it runs.
std::string trainable_of(const Recipe& recipe) {
  // NOLINTNEXTLINE(*-reinterpret-cast): only its address is used.
  const auto entry = reinterpret_cast<tuned::detail::AnyFunction>(recipe.entry);
  const tuned::detail::AnyFunction function = recipe.target != nullptr ? recipe.target : entry;
  return std::to_string(runtime::offset_of(function));
}

void add_variables(Parts& parts, const tuned::proto::Environment& environment) {
  for (const auto* layer : {&environment.defaults(), &environment.vars()}) {
    for (const tuned::proto::Variable& variable : *layer) {
      parts[{"variable", variable.name()}] = runtime::hash_bytes(variable.value());
    }
  }
}

void add_files(Parts& parts, const tuned::proto::Launch& launch, const Recipe& recipe,
               const Options& options) {
  std::string references = recipe.command + '\n' + recipe.arguments;
  for (const auto& entry : options.env.vars) references += '\n' + entry.second;
  std::map<fs::path, fs::path> given;
  for (const auto& [source, name] : recipe.files) given[name] = source;
  for (const fs::path& source : options.env.files) given[runtime::shipped_name(source)] = source;
  runtime::NamedPaths files;
  for (const tuned::proto::File& file : launch.files()) {
    const fs::path name = file.name();
    if (name == recipe.search_file) continue;
    if (recipe.settings.contains(name)) {  // That fingerprint is watched in its place.
      parts[{"log", name}] = "";
      continue;
    }
    parts[{"file", name}] = file.hash();
    if (const auto source = given.find(name); source != given.end()) {
      files.emplace_back(source->second, name);
    } else if (const auto folder = given.find(*name.begin()); folder != given.end()) {
      files.emplace_back(folder->second / name.lexically_relative(folder->first), name);
    }
  }
  for (const fs::path& log : logs_among(files, references)) {
    parts.erase({"file", log});
    parts[{"log", log}] = "";
  }
}

void add_outside_files(Parts& parts, const Recipe& recipe) {
  for (const auto& [word, path] : recipe.outside_code) {
    const net::Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!fd) continue;
    const std::uint64_t size = size_of(fd.get());
    const bool is_large = size > max_hashed_data_bytes;
    const bool is_data = !is_code(path) && (is_large || !is_named_like_settings(path));
    parts[{is_data ? "data" : "file", word}] =
        is_data && is_large ? fmt::format("{} bytes", size) : runtime::hash_file(fd.get());
  }
}

/// Uses ctime, since a copy may keep an old file's mtime.
bool is_unchanged_since(const std::string& path, double time_s) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 &&
         static_cast<double>(status.st_ctim.tv_sec) +
                 static_cast<double>(status.st_ctim.tv_nsec) / 1e9 <=
             time_s;
}

/// Whether that part of the earlier code can bear on a value now.
bool matters(const Key& key, const Parts& now) {
  const auto& [kind, name] = key;
  if (kind == "program" || kind == "library") {
    return !now.contains({"command", ""}) && !name.starts_with("libtuned.");
  }
  if (kind == "setting") return now.contains(key) && !is_about_failures(key);
  if (kind == "file") return !now.contains({"log", name}) && !is_job_output(name);
  if (kind == "data") return now.contains(key);  // One that is gone may have been an output.
  return kind != "log";
}

std::string name_of(const Key& key) {
  if (key.first == "setting") return key.second;
  return fmt::format("the {}{}{}", key.first, key.second.empty() ? "" : " ", printable(key.second));
}

}  // namespace

proto::Code code_of(const std::string& launch, const Recipe& recipe, const Options& options) {
  tuned::proto::Launch shipped;
  shipped.ParseFromString(launch);
  Parts parts{{limit_key(), std::to_string(options.max_iterations)}};
  const double timeout_s = options.trial_timeout.count();
  parts[{"setting", "trial_timeout"}] = timeout_s > 0 ? fmt::to_string(timeout_s) : "";
  add_program(parts, shipped.code());
  add_variables(parts, shipped.environment());
  add_files(parts, shipped, recipe, options);
  add_outside_files(parts, recipe);
  for (const auto& [name, text] : recipe.settings) parts[{"setting", name}] = text;
  if (!recipe.command.empty()) {
    parts[{"command", ""}] = recipe.command;
  } else {
    parts[{"setting", "the trainable"}] = trainable_of(recipe);
  }
  proto::Code code;
  for (const auto& [key, content] : parts) {
    proto::Code::Part& part = *code.add_parts();
    part.set_kind(key.first);
    part.set_name(as_utf8(key.second));
    part.set_content(as_utf8(content));
  }
  return code;
}

proto::Code salted(proto::Code code, const std::string& salt) {
  for (proto::Code::Part& part : *code.mutable_parts()) {
    if (part.kind() != "variable") continue;
    part.set_content(runtime::hash_bytes(salt + part.name() + part.content()));
  }
  return code;
}

proto::Code without_outputs(const proto::Code& now, const proto::Code& last, double last_active_s) {
  const Parts former = parts_of(last);
  proto::Code inputs;
  for (const proto::Code::Part& part : now.parts()) {
    const auto found = former.find({part.kind(), part.name()});
    const bool is_an_output = part.kind() == "data" && found != former.end() &&
                              found->second != part.content() &&
                              is_unchanged_since(part.name(), last_active_s);
    if (!is_an_output) *inputs.add_parts() = part;
  }
  return inputs;
}

std::string version_of(const proto::Code& code) {
  runtime::Hasher hasher;
  for (const auto& [key, content] : parts_of(code)) {
    hasher.add(fmt::format("{1}{0}{2}{0}{3}{0}", '\0', key.first, key.second, content));
  }
  return hasher.finish().substr(0, code_version_length);
}

std::optional<int> max_iterations_of(const proto::Code& code) {
  for (const proto::Code::Part& part : code.parts()) {
    if (Key(part.kind(), part.name()) == limit_key()) return std::stoi(part.content());
  }
  return std::nullopt;
}

Change change_between(const proto::Code& before, const proto::Code& now) {
  const Parts former = parts_of(before);
  const Parts present = parts_of(now);
  Change change;
  std::vector<std::string> changes;
  const auto note = [&](const Key& key, const char* what) {
    changes.push_back(name_of(key) + what);
    change.keeps_code = change.keeps_code && key == limit_key();
  };
  for (const auto& [key, content] : former) {
    if (!matters(key, present)) continue;
    const auto found = present.find(key);
    if (found == present.end()) {
      note(key, " is gone");
    } else if (found->second != content) {
      note(key, " has changed");
    }
  }
  // With a shorter timeout, runs that succeeded earlier would now get the failure_value.
  if (const Key key{"setting", "run_timeout"};
      former.contains(key) && number_at(present, "failure_value") != HUGE_VAL &&
      number_at(present, "run_timeout") < number_at(former, "run_timeout")) {
    note(key, " is shorter");
  }
  const bool has_stored_variables = former.contains(limit_key());  // Format 1 stored neither.
  for (const auto& [key, content] : present) {
    if (has_stored_variables && key.first == "variable" && !former.contains(key)) {
      note(key, " is new");
    }
  }
  if (const std::size_t count = changes.size(); count > max_changes_named) {
    changes.resize(max_changes_named);
    changes.push_back(fmt::format("and {} more", count - max_changes_named));
  }
  change.text = fmt::format("{}", fmt::join(changes, ", "));
  return change;
}

bool fails_otherwise(const proto::Code& before, const proto::Code& now) {
  const Parts present = parts_of(now);
  return std::ranges::any_of(parts_of(before), [&present](const auto& part) {
    const auto& [key, content] = part;
    const auto found = present.find(key);
    return (is_about_failures(key) || key == Key("setting", "success_exit_codes")) &&
           found != present.end() && found->second != content;
  });
}

}  // namespace tuned::tune::detail
