#include "tune/storage/files/outputs.hpp"

#include <algorithm>
#include <iomanip>
#include <set>
#include <sstream>

#include "runtime/base/files/files.hpp"
#include "runtime/base/files/seal.hpp"
#include "tune/storage/files/path_patterns.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;
using runtime::ScratchEntry;
using Entries = std::map<fs::path, const ScratchEntry*>;

bool has_a_meaning(std::string_view step) {
  step = step.substr(0, step.find_last_not_of('_') + 1);
  return step == parent_name || step == runs_name || step == unkept_name || step == notes_name;
}

bool is_of_the_nest(const fs::path& path) {
  return is_within(work_in_nest, path) || path == baseline_name;
}

fs::path home_name(const fs::path& path, const Baseline& baseline) {
  fs::path name = baseline.run.empty() ? fs::path() : fs::path(runs_name) / baseline.run;
  bool is_first = true;
  for (const fs::path& step : path.lexically_relative(work_in_nest)) {
    if (step == ".") return name.empty() ? step : name;
    name /= step == ".." ? fs::path(parent_name) : step;
    if (step != ".." && std::exchange(is_first, false) && has_a_meaning(step.native())) name += "_";
  }
  return name;
}

/// The path in the nest to which a link leads. Nothing where it leads elsewhere, or to a folder
/// above the working directory.
std::optional<fs::path> inner_target(const ScratchEntry& link, std::string_view nest) {
  fs::path target = link.path.parent_path() / link.link;
  if (target.is_absolute()) {
    // The folder above the nest may have several names, but the nest's own is unique.
    auto step = std::find(link.link.begin(), link.link.end(), nest);
    if (step == link.link.end()) return std::nullopt;
    for (target.clear(); ++step != link.link.end();) target /= *step;
  }
  target = target.lexically_normal();
  if (!target.has_filename()) target = target.parent_path();
  if (target == work_in_nest || (is_plain_name(target) && !is_of_the_nest(target))) return target;
  return std::nullopt;
}

/// What has to be there for a link to `target` to work.
std::vector<const ScratchEntry*> needed_for(const fs::path& target, const Entries& leaves) {
  std::vector<const ScratchEntry*> needed;
  for (fs::path above = target.parent_path(); !above.empty(); above = above.parent_path()) {
    const auto found = leaves.find(above);
    if (found != leaves.end() && !found->second->link.empty()) return {found->second};
  }
  for (auto at = leaves.lower_bound(target); at != leaves.end() && is_within(at->first, target);
       ++at) {
    needed.push_back(at->second);
  }
  return needed;
}

/// Adds to `kept` what its links lead to, but no large input: the user has that already, and each
/// trial would bring a copy. Gives the links that lead to such inputs.
std::set<const ScratchEntry*> add_targets(std::set<const ScratchEntry*>& kept,
                                          const std::vector<ScratchEntry>& entries,
                                          const Baseline& baseline, std::string_view nest) {
  std::set<const ScratchEntry*> broken;
  std::vector<const ScratchEntry*> open(kept.begin(), kept.end());
  Entries leaves;
  while (!open.empty()) {
    const ScratchEntry& link = *open.back();
    open.pop_back();
    const auto target = link.link.empty() ? std::nullopt : inner_target(link, nest);
    if (!target || is_within(link.path, *target)) continue;
    if (leaves.empty()) {
      for (const ScratchEntry& entry : entries) leaves[entry.path] = &entry;
    }
    const std::vector<const ScratchEntry*> needed = needed_for(*target, leaves);
    std::uint64_t input_bytes = 0;
    for (const ScratchEntry* entry : needed) {
      if (is_as_given(*entry, baseline)) input_bytes += entry->size;
    }
    for (const ScratchEntry* entry : needed) {
      const bool stays = is_as_given(*entry, baseline) &&
                         (input_bytes >= runtime::min_uncopied_bytes || !entry->link.empty());
      if (!stays && kept.insert(entry).second) open.push_back(entry);
      if (stays) broken.insert(&link);
    }
  }
  return broken;
}

}  // namespace

std::string Notes::text() const {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  for (const auto& [name, target] : links) out << "link " << name << ' ' << target << '\n';
  for (const auto& name : gone) out << "gone " << name << '\n';
  for (const auto& name : displaced) out << "displaced " << name << '\n';
  for (const auto& [name, time] : written_ns) out << "written " << name << ' ' << time << '\n';
  return std::move(out).str();
}

Notes Notes::parse(const std::string& text) {
  Notes notes;
  std::istringstream in(text);
  in.imbue(std::locale::classic());
  std::string kind;
  // A node's notes must not name anything outside the trial's folder.
  for (std::filesystem::path name; in >> kind >> name && is_plain_name(name);) {
    if (kind == "link") in >> notes.links[name];
    if (kind == "gone") notes.gone.insert(name);
    if (kind == "displaced") notes.displaced.insert(name);
    if (kind == "written") in >> notes.written_ns[name];
  }
  return notes;
}

std::string Baseline::text() const {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << "run " << std::quoted(run) << '\n';
  if (keep) {
    out << "keep \"\"\n";  // It matches nothing, and tells an empty list from none.
    for (const std::string& pattern : *keep) out << "keep " << std::quoted(pattern) << '\n';
  }
  for (const auto& [name, stamp] : given) {
    out << "given " << std::quoted(name) << ' ' << stamp.inode << ' ' << stamp.size << ' '
        << stamp.mode << ' ' << stamp.written_ns << '\n';
  }
  return std::move(out).str();
}

Baseline Baseline::parse(const std::string& text) {
  Baseline baseline;
  std::istringstream in(text);
  in.imbue(std::locale::classic());
  for (std::string kind, name; in >> kind >> std::quoted(name);) {
    if (kind == "run" && is_plain_name(name)) baseline.run = name;
    if (kind == "keep") (baseline.keep ? *baseline.keep : baseline.keep.emplace()).push_back(name);
    if (kind != "given") continue;
    Stamp& stamp = baseline.given[name];
    in >> stamp.inode >> stamp.size >> stamp.mode >> stamp.written_ns;
  }
  return baseline;
}

Outputs find_outputs(const std::vector<ScratchEntry>& entries, const Baseline& baseline,
                     std::string_view nest) {
  const std::vector<ScratchEntry> leaves = leaves_of(entries);
  std::set<const ScratchEntry*> kept;
  std::set<const ScratchEntry*> unkept;
  for (const ScratchEntry& entry : leaves) {
    if (is_as_given(entry, baseline) || is_of_the_nest(entry.path)) continue;
    const fs::path path = entry.path.lexically_relative(work_in_nest);
    if (is_within(path, checkpoint_dir_name)) continue;
    const bool is_cache = matches_path({"__pycache__/"}, path, entry.is_folder);
    if (baseline.keep ? matches_path(*baseline.keep, path, entry.is_folder) : !is_cache) {
      kept.insert(&entry);
    } else if (!is_cache && baseline.run.empty()) {
      unkept.insert(&entry);
    }
  }
  const std::set<const ScratchEntry*> broken = add_targets(kept, leaves, baseline, nest);

  Outputs outputs;
  for (const ScratchEntry& entry : leaves) {
    Output output{.entry = {}, .is_kept = kept.contains(&entry)};
    if (!output.is_kept && !unkept.contains(&entry)) continue;
    output.entry = entry;
    if (!entry.link.empty()) {
      const std::optional<fs::path> target = inner_target(entry, nest);
      output.target = target ? home_name(*target, baseline) : entry.link.lexically_normal();
      output.breaks = output.is_kept && (!target || broken.contains(&entry));
    }
    const fs::path name = home_name(entry.path, baseline);
    outputs.emplace(output.is_kept ? name : unkept_name / name, std::move(output));
  }
  return outputs;
}

fs::path path_in_nest(const fs::path& home_name) {
  fs::path path = work_in_nest;
  auto step = home_name.begin();
  if (step != home_name.end() && (*step == unkept_name || *step == ".")) ++step;
  for (; step != home_name.end() && *step == parent_name; ++step) path = path.parent_path();
  if (step != home_name.end() && has_a_meaning(step->native()) && step->native().ends_with('_')) {
    path /= step->native().substr(0, step->native().size() - 1);
    ++step;
  }
  for (; step != home_name.end(); ++step) path /= *step;
  return path;
}

bool is_as_given(const ScratchEntry& entry, const Baseline& baseline) {
  const auto given = baseline.given.find(entry.path.native());
  return given != baseline.given.end() && given->second == stamp_of(entry);
}

Stamp stamp_of(const ScratchEntry& entry) {
  return {entry.inode, static_cast<off_t>(entry.size), entry.mode, entry.written_ns};
}

std::vector<ScratchEntry> leaves_of(std::vector<ScratchEntry> entries) {
  std::vector<ScratchEntry> leaves;
  for (ScratchEntry& entry : entries) {
    if (!leaves.empty() && leaves.back().is_folder && is_within(entry.path, leaves.back().path)) {
      leaves.pop_back();
    }
    leaves.push_back(std::move(entry));
  }
  return leaves;
}

bool is_plain_name(const fs::path& name) {
  const auto is_odd = [](const fs::path& step) {
    return step.empty() || step == ".." || step == ".";
  };
  return !name.empty() && name.is_relative() && name.native().find('\0') == std::string::npos &&
         std::none_of(name.begin(), name.end(), is_odd);
}

}  // namespace tuned::tune::detail
