#include "tune/config/search_file.hpp"

#include <set>

#include "tests/support/temporary_folder.hpp"
#include "tests/system/fuzz/target.hpp"
#include "tune/program/arguments/placeholders.hpp"
#include "tune/space/draws.hpp"

namespace tuned::fuzz {
namespace {

using config::Element;

/// Without the keys that would have any path of this machine searched.
Element::Pointer without_paths(const Element& root) {
  const std::set<std::string> paths{"files", "instances", "templates"};
  Element kept = root;
  for (std::size_t at = kept.keys.size(); at-- > 0;) {
    if (!paths.contains(kept.keys[at]->text)) continue;
    kept.keys.erase(kept.keys.begin() + static_cast<std::ptrdiff_t>(at));
    kept.items.erase(kept.items.begin() + static_cast<std::ptrdiff_t>(at));
  }
  return std::make_shared<const Element>(std::move(kept));
}

/// The commands of a few trials.
std::string commands_of(const config::Search& search) {
  require(!search.spec.words.empty(), "a search has a command");
  std::string commands;
  for (int trial = 0; trial < 3; ++trial) {
    const tune::Params params = tune::detail::Draws(0, trial).point(search.space, {});
    require(search.space.contains(params) != search.space.forbids(params),
            "a point that is drawn is in the space, or forbidden");
    const program::Filling filling(search.spec.spellings, params,
                                   program::own_names(trial, {}, "checkpoint", 0));
    for (const std::string& word : filling.fill(search.spec.words)) commands += word + '\n';
  }
  return commands;
}

/// Those commands, or the refusal.
std::string outcome_of(std::string text) {
  static const testing::TemporaryFolder folder;
  const std::string name = "search.yaml";
  config::Search search;
  try {
    const config::Field root(without_paths(*config::parse_document(std::move(text), name)), name);
    search = config::read_search(root, canonical(folder.path()));
  } catch (const Error& error) {
    std::string message = error.what();
    require(
        error.code() == ErrorCode::invalid_argument || error.code() == ErrorCode::limit_exceeded,
        "a bad file is bad input");
    require(
        message.starts_with(name + ':') && message.find_first_of("123456789") == name.size() + 1,
        "a refusal names the file and a line");
    return message;
  }
  return commands_of(search);
}

void check(std::string_view input) {
  const std::string outcome = outcome_of(std::string(input));
  const bool is_plain = input.find('\r') == std::string_view::npos &&
                        input.find('\0') == std::string_view::npos &&  // As UTF-16 has.

                        input.find_first_of("\xEF\xFE\xFF") != 0;  // As byte-order marks start.
  if (is_plain) require(outcome_of(with_crlf(input)) == outcome, "a search file survives Windows");
}

}  // namespace

Target search_file() {
  return {"search_file",
          check,
          {R"(command: train -k {k} -d {d} --rate={r} {flags} {seed}
space:
  r: {loguniform: [1e-5, 1]}
  k: {choice: [1, 1.10, b]}
  d: {uniform_int: [2, 8], step: 2, when: {k: [1, b], r: {above: 0.1}}, otherwise: 0}
  flags: {choice: [[-a, -b], []]}
  e: {choice: [1, 2], when: [{not: {k: b}}, d % 4 == 0 and r < 0.5], otherwise: 0}
forbid: [{k: b, d: 4}, r > 0.9, {e: {not: 1}, or: [d * r > 3, {k: 1.10}]}]
try_first: [{k: 1, r: 0.5}]
metric: accuracy
mode: max
parse: {accuracy: 'is ([0-9.]+)%'}
)",
           R"(command: [./run, {g}, "{n}"]
space:
  g: &g {grid: [true, null, 007]}
  h: {<<: *g, when: {g: true}}
  n: {lognormal: [0, 1, 0.5, 9], step: 0.25}
  i: {loguniform_int: [1, 1_000]}
searcher: {tpe: {candidates: 8}}
scheduler: {asha: {reduction_factor: 3, pause: yes}}
max_iterations: 9
resources: {cpus: 0.5, memory: 2 GiB, custom: {disk: 1}}
env: {vars: {A: b}, inherit: ['*']}
stop: {target: 0.1, plateau_trials: 5}
trial_timeout: 1h30m
)",
           R"({"command": "p \ud83d\ude00 {x}", "space": {"x": {"normal": [0, 1]}}, "repeats": 2,
"metric": "wall_s", "run_timeout": "0:01:00", "failure_value": 600, "searcher": "cma_es",
"success_exit_codes": [0, 10], "after_sync": "cp {trial_dir} ~/x", "exclude": ["old/"],
"bundles": [{"gpus": 1}], "strategy": "pack", "seed": 7, "name": "n", "num_samples": 20})"}};
}

}  // namespace tuned::fuzz
