#include "tune/cli/manual.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tuned::cli {
namespace {

constexpr std::string_view conventions =
    "Results go to standard output, and progress to standard error. Commands find their cluster "
    "by\n"
    "--cluster TICKET or the variable TUNED_CLUSTER; without either, run starts a private one.\n"
    "A TIME is such as 90s, 10m or 1h30m, and a SIZE such as 512M or 8G. The start of an ID will "
    "do.\n"
    "The exit status is 0 for done, 1 for failed, 2 for bad input, and 128 + N after signal N.\n";

struct Entry {
  std::string words;  ///< Such as "tuned user add".
  const Topic* topic = nullptr;
};

/// Lists each command before its subcommands.
std::vector<Entry> entries_of(const Topic& topic, const std::string& above = {}) {
  std::vector<Entry> entries{{above + topic.name, &topic}};
  for (const Topic& below : topic.commands) {
    const std::vector<Entry> more = entries_of(below, above + topic.name + ' ');
    entries.insert(entries.end(), more.begin(), more.end());
  }
  return entries;
}

bool is_flag(const Topic::Option& option) { return option.names.starts_with('-'); }

std::string replaced(std::string_view text, char letter, std::string_view by) {
  std::string result;
  for (const char each : text) result.append(each == letter ? by : std::string_view(&each, 1));
  return result;
}

std::string form_of(const Topic::Option& option) {
  const std::string names = replaced(option.names, ',', ", ");
  return option.value.empty() ? names : names + ' ' + option.value;
}

std::string usage_of(const Entry& entry) {
  std::string usage = entry.words;
  const auto is_optional = [](const auto& option) {
    return is_flag(option) && !option.is_required;
  };
  if (std::ranges::any_of(entry.topic->options, is_optional)) usage += " [OPTIONS]";
  for (const Topic::Option& option : entry.topic->options) {
    if (is_optional(option)) continue;
    usage += option.is_required ? ' ' + form_of(option) : fmt::format(" [{}]", option.names);
  }
  return entry.topic->commands.empty() ? usage : usage + " COMMAND";
}

std::string roff(std::string_view text) { return replaced(text, '-', "\\-"); }

}  // namespace

std::string man_page(const Topic& program) {
  std::string page = fmt::format(".TH TUNED 1 \"\" \"tuned " TUNED_VERSION
                                 "\"\n.SH NAME\ntuned \\- {}\n.SH SYNOPSIS\n"
                                 ".B tuned\nCOMMAND [OPTIONS]\n.SH DESCRIPTION\n{}.SH COMMANDS\n",
                                 program.summary, roff(conventions));
  for (const Entry& entry : entries_of(program)) {
    if (!entry.topic->commands.empty()) continue;
    page += fmt::format(".SS {}\n{}.\n", roff(usage_of(entry)), roff(entry.topic->summary));
    for (const Topic::Option& option : entry.topic->options) {
      page += fmt::format(".TP\n.B {}\n{}\n", roff(form_of(option)), roff(option.summary));
    }
    page += fmt::format(".PP\nExample:\n.B {}\n", roff(entry.topic->example));
  }
  return page + ".SH SEE ALSO\nThe manual, in share/doc/tuned\\-cluster under the same prefix.\n";
}

std::string reference(const Topic& program) {
  std::string page = fmt::format(
      "# Commands\n\n<!-- Written by `tuned reference`, from tune/cli/command_line.cpp. -->\n\n{}"
      "\n`tuned --version` prints the version, and `--help` shows any command's part of this "
      "page.\n",
      conventions);
  for (const Entry& entry : entries_of(program)) {
    if (!entry.topic->commands.empty()) continue;
    page += fmt::format("\n## {}\n\n{}.\n\n```text\n{}\n```\n\n", entry.words, entry.topic->summary,
                        usage_of(entry));
    if (!entry.topic->options.empty()) page += "| argument | meaning |\n|---|---|\n";
    for (const Topic::Option& option : entry.topic->options) {
      page += fmt::format("| `{}` | {} |\n", form_of(option), option.summary);
    }
    page += fmt::format("{}Example: `{}`\n", entry.topic->options.empty() ? "" : "\n",
                        entry.topic->example);
  }
  return page;
}

std::string completion_script(const Topic& program) {
  std::string commands;
  std::string cases;
  for (const Entry& entry : entries_of(program)) {
    std::string below;
    std::string flags = "--help";
    for (const Topic& command : entry.topic->commands) below += ' ' + command.name;
    for (const Topic::Option& option : entry.topic->options) {
      if (is_flag(option)) flags += ' ' + replaced(option.names, ',', " ");
    }
    commands += fmt::format("{}'{}'", commands.empty() ? "" : " | ", entry.words);
    cases += fmt::format("    '{}') words='{}' flags='{}' ;;\n", entry.words, below, flags);
  }
  return fmt::format(R"sh(_tuned() {{
  local command=tuned word words flags typed=${{COMP_WORDS[COMP_CWORD]}}
  for word in "${{COMP_WORDS[@]:1:$((COMP_CWORD - 1))}}"; do
    case "$command $word" in
      {}) command="$command $word" ;;
    esac
  done
  case $command in
{}  esac
  case $typed in -*) words=$flags ;; esac
  COMPREPLY=($(compgen -W "$words" -- "$typed"))
}}
if [ -n "${{ZSH_VERSION-}}" ]; then autoload -U +X bashcompinit && bashcompinit; fi
complete -o default -F _tuned tuned
)sh",
                     commands, cases);
}

}  // namespace tuned::cli
