#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <tuned/tune/detail/recipe.hpp>

#include "tune/analysis/confirmation_plan.hpp"
#include "tune/experiment/run_inbox.hpp"
#include "tune/experiment/trial/rules.hpp"
#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

/// Whether the search is to be confirmed, by its options or by default.
[[nodiscard]] bool wants_confirmation(const Options& options, const Recipe& recipe);

/// A search's confirmation, as an experiment of its own in a subfolder of the search's. Each of
/// its trials is one fresh run. Its name is a hash of what it compares and of the code that runs,
/// so it continues like any experiment, and begins anew for other finalists or after any change.
class ConfirmationExperiment {
 public:
  ConfirmationExperiment(const Rules& search, const Recipe& recipe, const SearchEnd& end);

  /// Nothing where there is nothing to confirm.
  [[nodiscard]] const std::optional<Rules>& rules() const { return rules_; }
  /// Gives it its name, by the code that its runs will get, and returns that.
  [[nodiscard]] std::string name_for(const proto::Code& code);
  /// A line that says what is about to run, and where. After name_for().
  [[nodiscard]] std::string announcement() const;

  // Once the experiment has ended.

  [[nodiscard]] std::optional<Confirmation> result() const;
  /// What was amiss, or nothing.
  [[nodiscard]] std::string note() const;

 private:
  std::optional<Rules> rules_;
  std::shared_ptr<ConfirmationPlan> plan_;
  bool reuses_instances_ = false;
  bool runs_a_command_ = false;
  std::size_t num_entrants_ = 0;
  std::string contest_;  ///< The hash of all but the code.
  std::filesystem::path dir_;
  std::string note_;
};

}  // namespace tuned::tune::detail
