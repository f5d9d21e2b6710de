#pragma once

#include <memory>
#include <optional>
#include <string>
#include <tuned/tune/detail/recipe.hpp>

#include "tune/analysis/confirmation_plan.hpp"
#include "tune/experiment/run_inbox.hpp"
#include "tune/experiment/trial/rules.hpp"

namespace tuned::tune::detail {

/// Whether the search is to be confirmed, by its options or by default.
[[nodiscard]] bool wants_confirmation(const Options& options, const Recipe& recipe);

/// A search's confirmation, as an experiment of its own in a subfolder of the search's. Each of
/// its trials is one fresh run. Its name is a hash of what it compares, so it continues like any
/// experiment, and begins anew for other finalists.
class ConfirmationExperiment {
 public:
  ConfirmationExperiment(const Rules& search, const Recipe& recipe, const SearchEnd& end);

  /// Nothing where there is nothing to confirm.
  [[nodiscard]] const std::optional<Rules>& rules() const { return rules_; }
  /// A line that says what is about to run, and where.
  [[nodiscard]] const std::string& announcement() const { return announcement_; }

  // Once the experiment has ended.

  [[nodiscard]] std::optional<Confirmation> result() const;
  /// What was amiss, or nothing.
  [[nodiscard]] std::string note() const;

 private:
  std::optional<Rules> rules_;
  std::shared_ptr<ConfirmationPlan> plan_;
  bool reuses_instances_ = false;
  std::string announcement_;
  std::string note_;
};

}  // namespace tuned::tune::detail
