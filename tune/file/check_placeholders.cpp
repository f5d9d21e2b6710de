#include <fmt/core.h>
#include <re2/re2.h>

#include <set>

#include "tune/command/placeholders.hpp"
#include "tune/disk/files.hpp"
#include "tune/file/search_file.hpp"
#include "tune/space/text.hpp"

namespace tuned::file {
namespace {

namespace fs = std::filesystem;

class Checker {
 public:
  Checker(const command::Spellings& parameters, Names own)
      : parameters_(parameters), names_(std::move(own)) {
    for (const auto& entry : parameters) names_.push_back(entry.first);
  }

  /// What is wrong with the text, or nothing.
  std::string fault_in(std::string_view text) {
    for (const command::Piece& piece : command::pieces_of(text, parameters_)) {
      if (!piece.is_name) {
        if (std::string fault = format_in(piece.text); !fault.empty()) return fault;
        continue;
      }
      const std::string& name = piece.text;
      used_.insert(name);
      if (parameters_.contains(name) || std::ranges::count(names_, name) > 0) continue;
      if (name == "instance") return "{instance} needs the key `instances`.";
      return fmt::format("{{{0}}} is not a parameter.{1} For these very braces, write {{{{{0}}}}}.",
                         name, suggestion(name, names_));
    }
    return {};
  }

  void check(const std::optional<Field>& place, const command::Words& words) {
    for (const std::string& word : words) {
      if (const std::string fault = fault_in(word); !fault.empty()) place->fail(fault);
    }
  }

  void check_template(const fs::path& source, const fs::path& name) {
    const std::string text = tune::detail::read_whole(source);
    std::string_view rest = text;
    for (int line = 1; !rest.empty(); ++line) {
      const std::size_t size = std::min(rest.find('\n'), rest.size() - 1) + 1;
      if (const std::string fault = fault_in(rest.substr(0, size)); !fault.empty()) {
        throw fault_at(tune::detail::printable(name.native()), line, fault);
      }
      rest.remove_prefix(size);
    }
  }

  [[nodiscard]] bool has_seen(const std::string& name) const { return used_.contains(name); }

 private:
  /// Such as Python's `{rate:.3f}`.
  [[nodiscard]] std::string format_in(const std::string& text) const {
    static const RE2 format(R"((?:^|[^$])\{(\w+):\d*\.?\d*[defg]\})");
    std::string name;
    if (!RE2::PartialMatch(text, format, &name) || !parameters_.contains(name)) return {};
    return fmt::format(
        "a parameter takes no format. Write {{{}}}, and for fewer digits give it a step.", name);
  }

  const command::Spellings& parameters_;
  Names names_;
  std::set<std::string> used_;
};

/// What is allowed, but seldom meant.
void add_warnings(Search& search) {
  const command::Spec& spec = search.spec;
  const auto names_in = [&spec](const std::string& text) {
    std::vector<command::Piece> pieces = command::pieces_of(text, spec.spellings);
    std::erase_if(pieces, [&](const auto& piece) {
      return !piece.is_name || !spec.spellings.contains(piece.text);
    });
    return pieces;
  };
  for (const auto& [name, value] : search.options.env.vars) {
    if (names_in(value).empty()) continue;
    search.warnings.push_back(fmt::format(
        "parameters are not filled in under `env`. Start the command with {}=... instead.", name));
  }
  for (const std::string& word : spec.words) {
    for (const command::Piece& piece :
         word.find(' ') != std::string::npos ? names_in(word) : std::vector<command::Piece>()) {
      const tune::Domain& domain =
          std::ranges::find(search.space, piece.text, &tune::Space::Entry::first)->second;
      if (domain.conditions().empty() || domain.fallback()) continue;
      search.warnings.push_back(
          fmt::format("where {} does not apply, all of the quoted word around it is left out. Give "
                      "it `otherwise`.",
                      piece.text));
    }
  }
  const std::string& program = spec.words.front();
  std::error_code unreadable;
  if (program.starts_with("./") && program.find('{') == std::string::npos &&
      !fs::exists(search.folder / program, unreadable)) {
    search.warnings.push_back(fmt::format("there is no {} in the search file's folder.", program));
  }
}

}  // namespace

void check_placeholders(const Field& root, Search& search) {
  const command::Spec& spec = search.spec;
  const std::optional<Field> instances = root.find("instances");
  Names own{"trial_id", "checkpoint_dir", "start_iteration", "seed"};
  if (instances) own.emplace_back("instance");
  Checker checker(spec.spellings, own);
  checker.check(root.find("command"), spec.words);
  checker.check(root.find("resume_args"), spec.resume_args);
  bool ships_params = false;
  for (const auto& [source, name] : search.files) {
    const bool is_a_template = std::ranges::count(spec.layout.templates, name.native()) > 0;
    if (is_a_template) checker.check_template(source, name);
    ships_params = ships_params || (name == "params.json" && !is_a_template);
  }
  Checker(spec.spellings, {"trial_id", "trial_dir", "trial_state"})
      .check(root.find("after_sync"), search.after_sync);

  for (const auto& [name, key] :
       {std::pair("instance", "instances"), std::pair("seed", "repeats")}) {
    if (root.find(key) && spec.spellings.contains(name)) {
      root.find(key)->fail(
          fmt::format("this sets {{{}}}, which is a parameter too. Rename that.", name));
    }
  }
  if (instances && !checker.has_seen("instance")) {
    search.warnings.emplace_back("the command has no {instance}, so it must read TUNED_INSTANCE.");
  }
  add_warnings(search);
  if (ships_params) {
    search.warnings.emplace_back(
        "trials get this folder's own params.json, and not one with their parameters. Add it to "
        "`exclude` for those.");
  }
}

}  // namespace tuned::file
