// Reads what `learn_from` names. No source is written to.
#pragma once

#include <filesystem>
#include <tuned/tune/searcher.hpp>
#include <vector>

#include "tune/proto/tune.pb.h"
#include "tune/search/past_search.hpp"

namespace tuned::tune::detail {

/// The searcher of `make`, warmed by `sources`, which it reads now. Throws `invalid_argument` for
/// one that cannot be read, lacks the metric, or has no trial to learn from.
[[nodiscard]] MakeSearcher learning_from(const std::vector<std::filesystem::path>& sources,
                                         const Setup& setup, MakeSearcher make);

/// `searcher`, warmed by the experiment's own trials outside its space, if it takes hints.
[[nodiscard]] std::unique_ptr<Searcher> learning_from_outside(const proto::Opened& opened,
                                                              const Setup& setup,
                                                              std::unique_ptr<Searcher> searcher);

/// AskTell's name for its one result. It stands for whatever an experiment or a study has tuned.
constexpr const char* any_metric = "value";

// The readers throw Error with a text that follows the source's path.

/// One for each study of Optuna's SQLite storage, by the study's own direction.
[[nodiscard]] std::vector<PastSearch> read_optuna(const std::filesystem::path& file,
                                                  const Setup& setup);
/// A table with a column for the metric and for each parameter.
[[nodiscard]] PastSearch read_table(const std::string& bytes, const Setup& setup);

}  // namespace tuned::tune::detail
