#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/extension/session_host.hpp"
#include "tune/storage/files/outputs.hpp"
#include "tune/storage/files/scratch_names.hpp"
#include "tune/trainable/shipped_copies.hpp"
#include "tune/trainable/stray_files.hpp"

namespace tuned::tune::detail {

/// The folder in which one attempt of a trial runs, be it C++ or a command. It starts with the
/// shipped files, and with the trial's earlier files where it resumes. For one thread at a time.
/// Members throw NodeFault where the node has lost a shipped file, or a shared one has changed.
class TrialFolder {
 public:
  /// What a command's folder has besides the shipped files, and which outputs are kept.
  struct Extras {
    std::string params_json;
    std::vector<std::string> empty_folders;
    std::map<std::string, std::string> links;
    std::optional<std::vector<std::string>> keep;
  };

  /// Takes a phrase such as "could not keep ...", for an output that cannot be stored as it is.
  using OnLoss = std::function<void(const std::string&)>;

  /// Builds it, and makes it the process's working directory.
  TrialFolder(const runtime::SessionHost& host, ScratchNames names, bool resumes, OnLoss on_loss);

  [[nodiscard]] const std::filesystem::path& dir() const { return dir_; }
  /// Not among the outputs.
  [[nodiscard]] std::filesystem::path checkpoint_dir() const { return dir_ / checkpoint_dir_name; }
  /// Holds the shipped files of which the node has one copy for all trials.
  [[nodiscard]] std::filesystem::path shared_dir() const;

  void furnish(Extras extras);
  /// Writes the shipped file `name` anew, with what `fill` makes of the text that was shipped.
  void fill_template(const std::string& name,
                     const std::function<std::string(const std::string&)>& fill) const;
  /// For a trial of many runs: sets the last run's outputs aside, and cleans the folder. The next
  /// run's outputs are stored under `name`.
  void begin_run(std::string name);

  /// The new or changed files and links that storage would keep, by their paths from `/`.
  [[nodiscard]] std::map<std::filesystem::path, Stamp> outputs() const;
  /// Adds to a checkpoint the outputs that storage lacks, so that they outlast the node.
  void copy_changes(const std::filesystem::path& checkpoint);
  /// Call once storage has that checkpoint. Otherwise the same files are sent again.
  void on_changes_stored();
  /// Moves the outputs that storage lacks to where it collects them, and leaves the folder clean
  /// for the worker's next trial. `may_resume` adds what `keep` leaves out. Only the first call
  /// does anything.
  void gather(bool may_resume);
  /// The same, for a folder that is_empty().
  void gather_nothing();
  /// Whether it was given nothing, and the trial has made nothing.
  [[nodiscard]] bool is_empty() const;
  /// Throws NodeFault where the trial may have read a shipped file that a trial had changed.
  void check_inputs() const { shipped_.check_shared(); }

 private:
  using Stamps = std::map<std::filesystem::path, Stamp>;

  void take_nest();
  void take_earlier_files();
  void add_extras();
  [[nodiscard]] Outputs find() const;
  /// Leaves only the shipped files in `nest`. False where its upper folders have to be made again.
  bool clean(const std::filesystem::path& nest);
  /// Gives the nest the name that it has between two trials.
  void put_to_rest(bool is_clean);
  /// Puts the outputs that storage lacks in `folder`, made if needed. Returns storage's new stamps.
  Stamps hand_over(const std::filesystem::path& folder, bool moves, bool with_unkept);

  std::filesystem::path scope_folder_;
  std::filesystem::path files_folder_;
  ScratchNames names_;
  std::filesystem::path nest_;
  std::filesystem::path dir_;
  ShippedCopies shipped_;
  StrayFiles stray_files_;
  std::optional<Extras> extras_;
  Baseline baseline_;
  Stamps stored_;  ///< By home name, the outputs as they were when storage got them.
  Stamps under_way_;
  OnLoss on_loss_;
  // One of each kind is named, or many runs would give many lines.
  bool has_named_unreadable_ = false;
  bool has_named_link_ = false;
  bool has_checkpoint_;
  bool is_gathered_ = false;
};

}  // namespace tuned::tune::detail
