// The methods behind the searchers that learn. Setups and encodings must outlive them.
#pragma once

#include <functional>
#include <memory>
#include <tuned/tune/searchers.hpp>

#include "tune/search/model/suggest_context.hpp"

namespace tuned::tune::detail {

using MakeMethod = std::function<std::unique_ptr<Method>(const Setup&, const Encoding&)>;

/// A searcher that takes Sobol points until `initial_trials` have a result (0: as many as suit the
/// space), and whenever the method has no answer. `make` may be empty.
[[nodiscard]] std::unique_ptr<Searcher> searcher_by(const Setup& setup, int initial_trials,
                                                    const MakeMethod& make);

[[nodiscard]] std::unique_ptr<Method> sobol_method(const Setup& setup, const Encoding& encoding);
[[nodiscard]] std::unique_ptr<Method> tpe_method(int candidates);
[[nodiscard]] std::unique_ptr<Method> cma_es_method(const Setup& setup, const Encoding& encoding,
                                                    const CmaEsOptions& options);

}  // namespace tuned::tune::detail
