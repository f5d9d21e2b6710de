#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/system/simulation/program.hpp"
#include "tests/tune/experiment/model_record.hpp"
#include "tune/experiment/experiment_life.hpp"

namespace tuned::simulation {

/// An experiment's results folder, and what its user has seen. It outlasts each program.
struct Folder {
  tune::Setup setup;
  bool has_scheduler = false;
  std::vector<runtime::Amounts> bundles;
  tune::detail::ModelRecord record{};
  std::map<std::pair<int, int>, std::uint64_t> checkpoints{};  ///< By trial and iteration.
  std::map<int, std::string> seen{};                           ///< Finished trials' rows.
  int iterations_run = 0;

  /// That the results are those of a search that nothing has disturbed.
  void check(bool may_have_lost_work) const;
};

/// A program that runs the experiment in a folder, or continues it.
class Search final : public Program {
 public:
  Search(World& world, const std::string& user, Folder& folder);

  void on_second() override;

 private:
  struct Session {
    int attempt = 0;
    std::string scope;
    std::string group;
    std::string lease;
    bool is_placed = false;
    std::string worker{};
    int gone_for_s = 0;
    // What its worker knows.
    std::optional<tune::proto::Begin> begin{};
    tune::proto::Verdict verdict{};
    std::uint64_t weights = 0;
    int saved = 0;
    bool is_returning = false;
  };
  struct Trial {
    tune::detail::TrialLife life;
    std::deque<tune::detail::TrialEvent> inbox{};
    std::deque<tune::detail::News> outbox{};
    std::optional<Session> session{};
    // Its scratch folder.
    std::string node{};
    std::map<int, std::uint64_t> checkpoints{};
  };

  void act() override;
  void on_state(const proto::FromHead& message) override;

  void open_experiment();
  void step(int id, Trial& trial);
  void train(int id, Trial& trial);
  void store(const tune::proto::Entry& entry);
  void carry_out(int id, Trial& trial, const tune::detail::TrialLife::Actions& actions);
  void carry_out(const tune::detail::ExperimentLife::Actions& actions);
  void open_session(int id, Trial& trial, int attempt);
  void begin(int id, Trial& trial, const tune::proto::Begin& begin);
  void close_session(Trial& trial, bool is_idle);
  void end_session(Trial& trial, runtime::SessionEnd::Cause cause);

  Folder& folder_;
  tune::detail::Rules rules_;
  tune::detail::SearcherDriver driver_;
  tune::detail::ExperimentLife life_;
  std::string scope_;
  std::optional<tune::detail::SearcherDriver::Post> post_;
  std::deque<tune::proto::Entry> entries_;
  std::map<int, Trial> trials_;
  bool is_over_ = false;
};

}  // namespace tuned::simulation
