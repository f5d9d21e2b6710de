#include <fmt/format.h>

#include <algorithm>

#include "runtime/base/text.hpp"
#include "runtime/cli/listing.hpp"

namespace tuned::cli {
namespace {

constexpr std::size_t max_entries = 20;
constexpr int max_holders = 5;
constexpr int max_nodes = 3;

/// One owner's requests that wait for the same reason. The first has the reason and the holders.
using Alike = std::vector<const proto::WaitRow*>;

std::vector<Alike> sort_out(const proto::Reply& reply) {
  std::vector<Alike> entries;
  std::map<std::string, std::size_t> known;
  std::size_t current = 0;
  for (const proto::WaitRow& wait : reply.waits()) {
    if (!wait.reason().empty() || entries.empty()) {
      std::string key =
          wait.owner() + wait.kind() + wait.reason() + wait.asks().SerializeAsString();
      for (const proto::Holder& holder : wait.holders()) key += holder.SerializeAsString();
      current = known.try_emplace(key, entries.size()).first->second;
      if (current == entries.size()) entries.emplace_back();
    }
    entries[current].push_back(&wait);
  }
  return entries;
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of(const Alike& alike) {
  const proto::WaitRow& first = *alike.front();
  Json ids = Json::array();
  for (const proto::WaitRow* wait : alike) ids.push_back(wait->id());
  Json holders = Json::array();
  for (const proto::Holder& holder : first.holders()) {
    holders.push_back({{"user", holder.user()},
                       {"id", or_null(holder.id())},
                       {"label", or_null(holder.label())},
                       {"holds", to_json(holder.amounts())},
                       {"nodes", Row(holder.nodes().begin(), holder.nodes().end())}});
  }
  return {
      {"id", first.id()},         {"kind", first.kind()},          {"label", first.label()},
      {"user", first.user()},     {"owner", first.owner()},        {"asks", to_json(first.asks())},
      {"reason", first.reason()}, {"holders", std::move(holders)}, {"ids", std::move(ids)}};
}

std::string describe_holder(const proto::Holder& holder) {
  std::string text = fmt::format("{} holds {}", holder.user(), describe(holder.amounts()));
  const int nodes = holder.nodes_size();
  if (nodes > max_nodes) text += fmt::format(" on {} nodes", nodes);
  for (int i = 0; nodes <= max_nodes && i < nodes; ++i)
    text += (i == 0 ? " on " : ", ") + holder.nodes(i);
  if (holder.id().empty()) return text;
  if (holder.label().empty()) return fmt::format("{} for {}", text, short_id(holder.id()));
  return fmt::format("{} for {} ({})", text, holder.label(), short_id(holder.id()));
}

/// Names come from users, and must not steer the terminal.
void print_line(const std::string& text) { fmt::print("{}\n", printable(text)); }

void print_entry(const Alike& alike) {
  const proto::WaitRow& first = *alike.front();
  const std::string what =
      first.kind() == "task" ? "tasks" : fmt::format("{} ({})", first.label(), first.kind());
  print_line(
      fmt::format("{}  {} of {}{}", short_id(first.id()), what, first.user(),
                  alike.size() == 1 ? "" : fmt::format(", and {} more like it", alike.size() - 1)));
  std::string_view reason = first.reason();
  for (std::size_t end = 0; end != reason.npos;) {
    end = reason.find("; ");
    print_line(fmt::format("  {}", reason.substr(0, end)));
    if (end != reason.npos) reason.remove_prefix(end + 2);
  }
  for (int i = 0; i < std::min(first.holders_size(), max_holders); ++i) {
    print_line("  " + describe_holder(first.holders(i)));
  }
  if (first.holders_size() > max_holders) {
    fmt::print("  and {} more holders\n", first.holders_size() - max_holders);
  }
}

Json json_of(const std::vector<Alike>& entries) {
  Json json = Json::array();
  for (const Alike& alike : entries) json.push_back(json_of(alike));
  return json;
}

proto::Reply ask_why(const Cluster& cluster, const std::string& id) {
  proto::ToHead question;
  question.set_why(id);
  return ask(cluster, std::move(question));
}

}  // namespace

Json waits_json(const Cluster& cluster) { return json_of(sort_out(ask_why(cluster, {}))); }

int show_why(const ListFlags& flags, const std::string& id) {
  const proto::Reply reply = ask_why(cluster_of(flags), id);
  const std::vector<Alike> entries = sort_out(reply);
  if (flags.json) {
    print_json(json_of(entries));
    return 0;
  }
  if (entries.empty()) print_line(id.empty() ? "Nothing waits." : "Nothing of " + id + " waits.");
  for (std::size_t i = 0; i < std::min(entries.size(), max_entries); ++i) print_entry(entries[i]);
  if (entries.size() > max_entries) {
    fmt::print("{} more entries are left out. Give an id, or --json.\n",
               entries.size() - max_entries);
  }
  return 0;
}

}  // namespace tuned::cli
