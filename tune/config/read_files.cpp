#include <fmt/format.h>

#include <set>
#include <tuned/tune/schedulers.hpp>

#include "runtime/base/files/files.hpp"
#include "runtime/base/files/seal.hpp"
#include "runtime/base/text.hpp"
#include "runtime/config/quantities.hpp"
#include "runtime/extension/shared_files.hpp"
#include "tune/config/search_file.hpp"
#include "tune/space/draws.hpp"
#include "tune/storage/files/path_patterns.hpp"

namespace tuned::config {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_runs = 1'000'000;
constexpr std::size_t many_files = 10'000;

/// Calls `take` with each path that one of the field's patterns matches.
void for_each_match(const Field& field, const fs::path& folder,
                    const std::function<void(const std::string&)>& take) {
  for (const Field& item : field.items()) {
    if (item.text().empty()) item.refuse("a path");
    const Words paths = expand(folder, item.path());
    if (paths.empty()) {
      item.fail(printable(
          fmt::format("no file matches {}. Paths start at {}.", item.text(), folder.native())));
    }
    item.blamed([&] { std::ranges::for_each(paths, take); });
  }
}

/// Those outside the search file's folder are used where they are.
Words read_instances(const Field& field, const fs::path& folder, ShippedFolder& shipment) {
  std::set<std::string> instances;
  for_each_match(field, folder, [&](const fs::path& path) {
    const fs::path whole = (folder / path).lexically_normal();
    const bool travels = path.is_relative() && is_within(whole, folder);
    instances.insert(travels ? shipment.add(path) : whole);
  });
  if (instances.empty()) field.refuse("at least one file");
  return {instances.begin(), instances.end()};
}

/// Each seed in turn over all instances, so that a trial that is stopped early has seen many. The
/// order depends on nothing else, so an experiment that continues has the same.
std::vector<program::Run> shuffled_runs(Words instances, int repeats) {
  std::vector<program::Run> runs;
  for (int seed = 1; seed <= repeats; ++seed) {
    tune::detail::Draws draws(0, seed);
    for (std::size_t at = 0; at < instances.size(); ++at) {
      std::swap(instances[at], instances[at + draws.below(instances.size() - at)]);
      runs.push_back({instances[at], seed});
    }
  }
  return runs;
}

std::string scheduler_name(const Field& root) {
  const std::optional<Field> field = root.find("scheduler");
  if (!field) return {};
  return lowered(field->is_map() ? field->entries().at(0).key() : field->text());
}

/// Reads `holdout`, and takes its files out of `instances`.
void read_holdout(const Field& root, Search& search, ShippedFolder& shipment, Words& instances) {
  const std::optional<Field> field = root.find("holdout");
  if (!field) return;
  if (!root.find("instances"))
    field->fail("this needs the key `instances`, for the search itself.");
  const Words holdout = read_instances(*field, search.folder, shipment);
  std::erase_if(instances,
                [&holdout](const auto& path) { return std::ranges::binary_search(holdout, path); });
  if (instances.empty()) field->fail("this leaves the search no instances. Hold out fewer.");
  for (const program::Run& run : shuffled_runs(holdout, 1)) search.holdout.push_back(run.instance);
}

void read_runs(const Field& root, Search& search, ShippedFolder& shipment) {
  const std::optional<Field> field = root.find("instances");
  Words instances = field ? read_instances(*field, search.folder, shipment) : Words{""};
  read_holdout(root, search, shipment, instances);
  int repeats = 0;
  root.read("repeats", repeats, &Field::count, 1, static_cast<int>(max_runs / instances.size()));
  const std::string scheduler = scheduler_name(root);
  if (!field && repeats == 0) {
    if (scheduler == "race") root.find("scheduler")->fail("race needs `instances` or `repeats`.");
    return;
  }
  search.repeats = std::max(repeats, 1);
  search.runs = shuffled_runs(instances, search.repeats);

  if (scheduler == "pbt") {
    root.find("scheduler")
        ->fail("with instances or repeats there is no training for pbt to clone. Use asha.");
  }
  tune::Options& options = search.options;
  if (options.score == tune::Score::best)
    search.spec.best_of_a_run = options.mode == tune::Mode::max ? 1 : -1;
  options.score = tune::Score::full;
  const auto count = static_cast<int>(search.runs.size());
  options.max_iterations =
      options.max_iterations > 0 ? std::min(options.max_iterations, count) : count;
  if (scheduler == "auto") options.scheduler = tune::race();  // Runs form no learning curve.
  search.spec.caps_runs = (scheduler == "auto" || scheduler == "race") &&
                          program::is_a_time(options.metric) && options.mode == tune::Mode::min &&
                          options.objectives.size() < 2;
  if (!field) return;
  const auto used = std::min(instances.size(), static_cast<std::size_t>(options.max_iterations));
  for (std::size_t at = 0; at < used; ++at) search.instances.push_back(search.runs[at].instance);
}

/// Reads `fingerprints`, and gives the files in `shared` the names under which a node shares them.
void name_files(const Field& root, const std::vector<fs::path>& shared, Search& search) {
  const auto shipped_name = [&shared](const fs::path& name) {
    const auto holds_it = [&name](const fs::path& top) {
      return top == "." || is_within(name, top);
    };
    return std::ranges::any_of(shared, holds_it) ? runtime::shared_files_folder / name : name;
  };
  if (const auto field = root.find("fingerprints")) {
    for (const Field& entry : field->entries()) {
      const fs::path name = fs::path(entry.key()).lexically_normal();
      if (std::ranges::count(search.files, name, &runtime::NamedPaths::value_type::second) == 0)
        entry.fail("no file of this name travels.");
      search.fingerprints[shipped_name(name)] = entry.text();
    }
  }
  for (auto& file : search.files) file.second = shipped_name(file.second);
  std::erase_if(search.spec.layout.empty_folders,
                [&](const fs::path& name) { return shipped_name(name) != name; });
  search.spec.layout.has_shared_files = !shared.empty();
}

}  // namespace

void read_files(const Field& root, Search& search) {
  Words exclude;
  root.read("exclude", exclude, &Field::texts);
  ShippedFolder shipment(search.folder, exclude, {search.options.storage, search.options.upload});
  for (const fs::path& source : search.options.learn_from) shipment.leave_out(source);
  if (const auto files = root.find("files")) {
    for_each_match(*files, search.folder, [&](const fs::path& path) {
      if (!tune::detail::matches_path(exclude, path, fs::is_directory(search.folder / path)))
        shipment.add(path);
    });
    shipment.link_environments();
  } else {
    root.blamed([&] { shipment.add("."); });
  }
  std::vector<fs::path> shared;
  if (const auto field = root.find("shared_files")) {
    for_each_match(*field, search.folder,
                   [&](const fs::path& path) { shared.push_back(shipment.add(path)); });
  }
  Words templates;
  if (const auto field = root.find("templates")) {
    for_each_match(*field, search.folder, [&](const fs::path& path) {
      const fs::path source = search.folder / path;
      if (!fs::is_regular_file(source) || fs::file_size(source) >= runtime::min_uncopied_bytes) {
        throw Error(ErrorCode::invalid_argument,
                    path.native() + " is not a text file of modest size.");
      }
      templates.push_back(shipment.add(path));
    });
  }
  read_runs(root, search, shipment);

  search.spec.layout = shipment.layout();
  search.spec.layout.templates = std::move(templates);
  root.read("keep", search.spec.layout.keep, &Field::texts);
  search.files = shipment.files();
  name_files(root, shared, search);
  search.left_out = shipment.left_out();
  if (shared.empty() && search.files.size() > many_files) {
    search.warnings.push_back(
        fmt::format("{} files travel, which slows each trial. Name those that it needs in `files`, "
                    "or use `exclude`.",
                    search.files.size()));
  }
}

}  // namespace tuned::config
