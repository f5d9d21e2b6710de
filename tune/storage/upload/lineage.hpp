#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace tuned::tune::detail {

/// The runs that have led to one copy of an experiment. Copies share the runs before they diverged.
class Lineage {
 public:
  /// From text().
  explicit Lineage(const std::string& text);
  [[nodiscard]] std::string text() const;

  /// Gives the new run's random id.
  std::string add_run(std::size_t finished_trials);
  /// Whether this copy has all that `run` had once so many trials were finished.
  [[nodiscard]] bool includes(const std::string& run, std::size_t finished_trials) const;

 private:
  struct Run {
    std::string id;
    std::size_t finished_at_start = 0;
  };

  std::vector<Run> runs_;
};

}  // namespace tuned::tune::detail
