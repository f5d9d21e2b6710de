#include "tune/storage/files/notes.hpp"

#include <iomanip>
#include <sstream>

#include "tune/storage/files/outputs.hpp"

namespace tuned::tune::detail {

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

}  // namespace tuned::tune::detail
