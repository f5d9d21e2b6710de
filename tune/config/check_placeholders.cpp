#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>
#include <unistd.h>

#include <set>
#include <span>

#include "runtime/base/files/files.hpp"
#include "runtime/base/text.hpp"
#include "tune/config/absent_parameters.hpp"
#include "tune/config/search_file.hpp"
#include "tune/program/arguments/placeholders.hpp"

namespace tuned::config {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_names_shown = 5;
constexpr std::uintmax_t max_source_bytes = 256 << 10;
constexpr std::size_t max_sources_read = 500;

class Checker {
 public:
  Checker(const Search& search, Names own)
      : parameters_(search.spec.spellings),
        absent_(search.space, parameters_),
        names_(std::move(own)) {
    names_.emplace_back(program::all_parameters);
    for (const auto& entry : parameters_) names_.push_back(entry.first);
  }

  /// What is wrong with the text, or nothing.
  std::string fault_in(std::string_view text) {
    for (const program::Piece& piece : program::pieces_of(text, parameters_)) {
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

  void check(const std::optional<Field>& place, const Words& words) {
    for (const std::string& word : words) {
      if (const std::string fault = fault_in(word); !fault.empty()) place->fail(fault);
      if (const std::string fault = sweep_macro_in(word); !fault.empty()) place->fail(fault);
    }
    if (const std::string fault = absent_.fault_in_words(words); !fault.empty()) place->fail(fault);
  }

  void check_template(const fs::path& source, const fs::path& name) {
    const std::string text = read_whole(source);
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
      throw fault_at(printable(name.native()), 1,
                     "this template is UTF-16, so no name in it is filled in. Save it as UTF-8.");
    }
    std::string_view rest = text;
    for (int line = 1; !rest.empty(); ++line) {
      const std::size_t size = program::first_line_size(rest);
      std::string fault = fault_in(rest.substr(0, size));
      if (fault.empty()) fault = absent_.fault_in_line(rest.substr(0, size));
      if (!fault.empty()) throw fault_at(printable(name.native()), line, fault);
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

  /// Weights & Biases' `${args}` and its relatives, unless a shell script in the word sets them.
  [[nodiscard]] static std::string sweep_macro_in(const std::string& word) {
    static const RE2 macro(R"(\$\{(args(?:_no_\w+|_json\w*|_append_hydra|_override_hydra)?)\})");
    std::string name;
    if (!RE2::PartialMatch(word, macro, &name) || word.find(name + '=') != std::string::npos)
      return {};
    return fmt::format(
        "${{{}}} is not filled in. Write {{args}} for all parameters as --name=value, or each "
        "parameter's name in braces.",
        name);
  }

  const program::Spellings& parameters_;
  AbsentParameters absent_;
  Names names_;
  std::set<std::string> used_;
};

void check_variables(const Field& root, const Search& search) {
  const program::Spellings& parameters = search.spec.spellings;
  for (const auto& [name, value] : search.options.env.vars) {
    for (const program::Piece& piece : program::pieces_of(value, parameters)) {
      if (!piece.is_name || !parameters.contains(piece.text)) continue;
      root.find("env")->fail(printable(
          fmt::format("{0} would get the text {{{1}}}, since nothing is filled in here. Start the "
                      "command with {0}={{{1}}} instead.",
                      name, piece.text)));
    }
  }
}

/// Whether the command or a shipped file gets the parameters other than by placeholders.
bool reads_parameters_itself(const Search& search) {
  static const RE2 way(R"(TUNED_PARAM_|params\.json)", RE2::Latin1);
  const auto names_a_way = [](const std::string& text) { return RE2::PartialMatch(text, way); };
  const auto holds_a_way = [&](const auto& file) {
    std::error_code gone;
    const fs::path source = fs::canonical(file.first, gone);
    return !gone && ::access(source.c_str(), R_OK) == 0 &&
           names_a_way(read_part(source, 0, max_source_bytes));
  };
  return std::ranges::any_of(search.spec.words, names_a_way) ||
         std::ranges::any_of(
             std::span(search.files).first(std::min(search.files.size(), max_sources_read)),
             holds_a_way);
}

void warn_of_unused(Search& search, const Checker& checker) {
  const char* const all = program::all_parameters;
  if (checker.has_seen(all) && !search.spec.spellings.contains(all)) return;
  std::set<std::string> switches;  // These act through the parameters that depend on them.
  for (const auto& entry : search.space) {
    for (const tune::Condition& condition : entry.second.conditions())
      switches.insert(condition.name);
  }
  Names unused;
  for (const auto& [name, domain] : search.space) {
    if (domain.size() != 1U && !checker.has_seen(name) && !switches.contains(name))
      unused.push_back('{' + name + '}');
  }
  if (unused.empty() || reads_parameters_itself(search)) return;
  if (const std::size_t count = unused.size(); count > max_names_shown) {
    unused.resize(max_names_shown);
    unused.push_back(fmt::format("and {} more", count - max_names_shown));
  }
  search.warnings.push_back(printable(
      fmt::format("neither the command nor a template has {}. Unless the program reads params.json "
                  "or TUNED_PARAM_*, add that, or {{args}} for all parameters.",
                  fmt::join(unused, ", "))));
}

void warn_of_a_missing_program(Search& search) {
  const std::string& program = search.spec.words.front();
  std::error_code unreadable;
  if (program.starts_with("./") && program.find('{') == std::string::npos &&
      !fs::exists(search.folder / program, unreadable)) {
    search.warnings.push_back(fmt::format("there is no {} in the search file's folder.", program));
  }
}

}  // namespace

void check_placeholders(const Field& root, Search& search) {
  const program::Spec& spec = search.spec;
  const std::optional<Field> instances = root.find("instances");
  Names own{"trial_id", "checkpoint_dir", "start_iteration", "seed"};
  if (instances) own.emplace_back("instance");
  Checker checker(search, own);
  checker.check(root.find("command"), spec.words);
  checker.check(root.find("resume_args"), spec.resume_args);
  bool ships_params = false;
  for (const auto& [source, name] : search.files) {
    const bool is_a_template = std::ranges::count(spec.layout.templates, name.native()) > 0;
    if (is_a_template) checker.check_template(source, name);
    ships_params = ships_params || (name == "params.json" && !is_a_template);
  }
  Checker(search, {"trial_id", "trial_dir", "trial_state"})
      .check(root.find("after_sync"), search.after_sync);

  for (const auto& [name, key] :
       {std::pair("instance", "instances"), std::pair("seed", "repeats")}) {
    if (root.find(key) && spec.spellings.contains(name)) {
      root.find(key)->fail(
          fmt::format("this sets {{{}}}, which is a parameter too. Rename that.", name));
    }
  }
  if (instances && !spec.speaks && !checker.has_seen("instance")) {
    search.warnings.emplace_back("the command has no {instance}, so it must read TUNED_INSTANCE.");
  }
  check_variables(root, search);
  if (!spec.speaks) warn_of_unused(search, checker);
  warn_of_a_missing_program(search);
  if (ships_params) {
    search.warnings.emplace_back(
        "trials get this folder's own params.json, and not one with their parameters. Add it to "
        "`exclude` for those.");
  }
}

}  // namespace tuned::config
