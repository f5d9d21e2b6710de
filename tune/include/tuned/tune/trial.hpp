#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>
#include <tuned/tune/params.hpp>

namespace tuned::tune {

namespace detail {
class Attempt;
}  // namespace detail

/// What a running trial sees. Any of its threads may use it, until the trainable returns.
class Trial {
 public:
  using Save = std::function<void(const std::filesystem::path& folder)>;

  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() = default;

  template <class T>
  [[nodiscard]] T param(std::string_view name) const {
    return params().get<T>(name);
  }
  [[nodiscard]] const Params& params() const;
  [[nodiscard]] int id() const;       ///< From 0.
  [[nodiscard]] int attempt() const;  ///< 0, then one more at each restart.
  /// How many iterations have ended, those up to checkpoint() included.
  [[nodiscard]] int iteration() const;
  /// Scratch folder on this node. What is left in it is pushed to the experiment's storage.
  [[nodiscard]] const std::filesystem::path& dir() const;
  /// The folder to restore from, after a restart or a pause.
  [[nodiscard]] std::optional<std::filesystem::path> checkpoint() const;
  /// Ends one iteration. False means "return now"; a report after that throws, and the trial ends
  /// as if it had returned. `save` is called when a checkpoint is wanted, which by default is at
  /// every report; the newest and the scored one are kept.
  bool report(const Metrics& metrics, const Save& save = {});

 private:
  friend class detail::Attempt;
  explicit Trial(detail::Attempt& attempt) : attempt_(attempt) {}

  detail::Attempt& attempt_;
};

}  // namespace tuned::tune
