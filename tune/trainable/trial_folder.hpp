#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/worker/session_host.hpp"
#include "tune/disk/outputs.hpp"
#include "tune/disk/scratch_names.hpp"
#include "tune/trainable/shipped_copies.hpp"

namespace tuned::tune::detail {

/// The folder in which one attempt of a trial runs, be it C++ or a command. It starts with the
/// shipped files, and with the trial's earlier files where it resumes. For one thread at a time.
/// Members throw NodeFault where the node has lost a shipped file.
class TrialFolder {
 public:
  /// What a command's folder has besides, and what goes home from it.
  struct Extras {
    std::string params_json;
    std::vector<std::string> empty_folders;
    std::map<std::string, std::string> links;
    std::optional<std::vector<std::string>> keep;
  };

  /// Builds it, and makes it the process's working directory.
  TrialFolder(const runtime::SessionHost& host, ScratchNames names, bool resumes);

  [[nodiscard]] const std::filesystem::path& dir() const { return dir_; }
  /// Not among the outputs.
  [[nodiscard]] std::filesystem::path checkpoint_dir() const { return dir_ / checkpoint_dir_name; }

  void furnish(Extras extras);
  /// Writes the shipped file `name` anew, with what `fill` makes of the text that was shipped.
  void fill_template(const std::string& name,
                     const std::function<std::string(const std::string&)>& fill) const;
  /// For a trial of many runs: sets the last run's outputs aside, and cleans the folder. What the
  /// next run makes goes home under `name`.
  void begin_run(std::string name);

  /// The files and links that are new or changed and would go home, by their paths from `/`.
  [[nodiscard]] std::map<std::filesystem::path, Stamp> outputs() const;
  /// Adds to a checkpoint the outputs that storage lacks, so that they outlast the node.
  void copy_changes(const std::filesystem::path& checkpoint);
  /// Once storage has that checkpoint. Without this call, the same files are sent again.
  void on_changes_stored();
  /// Moves the outputs that storage lacks to where it collects them, and leaves the folder clean
  /// for the worker's next trial. `may_resume` adds what `keep` leaves out. Only the first call
  /// does anything.
  void gather(bool may_resume);
  /// After that: an output that another user keeps unreadable, or nothing.
  [[nodiscard]] const std::filesystem::path& unreadable() const { return unreadable_; }

 private:
  using Stamps = std::map<std::filesystem::path, Stamp>;

  void take_nest();
  void take_earlier_files();
  void add_extras();
  void save_baseline() const;
  [[nodiscard]] Outputs find() const;
  /// Puts what storage lacks in `folder`, which is made if there is any. Gives what it will have.
  Stamps hand_over(const std::filesystem::path& folder, bool moves, bool with_unkept) const;

  std::filesystem::path scope_folder_;
  std::filesystem::path files_folder_;
  ScratchNames names_;
  std::filesystem::path nest_;
  std::filesystem::path dir_;
  ShippedCopies shipped_;
  std::optional<Extras> extras_;
  Baseline baseline_;
  Stamps stored_;  ///< By home name, the outputs as they were when storage got them.
  Stamps under_way_;
  std::filesystem::path unreadable_;
  bool has_checkpoint_;
  bool is_gathered_ = false;
};

}  // namespace tuned::tune::detail
