#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tune/storage/files/scratch_names.hpp"
#include "tune/storage/transfer/log_copy.hpp"
#include "tune/storage/transfer/scratch.hpp"
#include "tune/storage/transfer/stored_files.hpp"

namespace tuned::tune::detail {

/// Moves one attempt's files between its node and the trial's folder. For one thread at a time.
/// Members throw. Those that return false must be called again with `TransferOptions::may_wait`.
class Transfer {
 public:
  /// `is_first` says that `dir` has no logs yet.
  Transfer(std::shared_ptr<Scratch> scratch, ScratchNames names, std::filesystem::path dir,
           bool is_first, std::uint64_t max_log_bytes);

  [[nodiscard]] const Scratch& scratch() const { return *scratch_; }

  /// Sends that checkpoint and the trial's files.
  [[nodiscard]] bool restore(int iteration, const TransferOptions& effort);
  /// Fetches a checkpoint, and always waits. Its folder appears whole or not at all, even after a
  /// power cut, and only after the trial's files that came with it.
  void fetch_checkpoint(int iteration, int file_count, const std::stop_token& stop);
  /// Appends what the logs have gained.
  [[nodiscard]] bool follow_logs(const TransferOptions& effort);
  /// For an attempt that has ended before the trial's folder was made: where its scratch folder is
  /// empty, that becomes it. Making and removing folders is most of what a short trial costs.
  void adopt_scratch_folder();
  /// Fetches the rest of the logs and the outputs in the scratch folder, and syncs them to disk.
  /// Then does as clear_node().
  [[nodiscard]] bool collect(const TransferOptions& effort);
  /// Removes the attempt's files from the node, as far as it can.
  bool clear_node(const TransferOptions& effort) noexcept;
  /// The last lines of this attempt's error output, of those that have arrived.
  [[nodiscard]] std::string error_tail() const;

 private:
  /// A file that could not be renamed.
  struct Copy {
    std::string name;
    std::filesystem::path target;
    runtime::ScratchEntry entry;
    bool may_vanish = false;
  };

  [[nodiscard]] bool must_wait(const TransferOptions& effort) const;
  [[nodiscard]] StoredFiles& files();
  void send_files(const std::stop_token& stop);
  void take_outputs(bool has_logs, const std::stop_token& stop);
  /// Collects the outputs that a dead worker has left in its nest. False where there is no nest.
  bool salvage(const std::stop_token& stop);
  void take_gathered(std::vector<runtime::ScratchEntry> entries, const std::stop_token& stop);
  [[nodiscard]] std::string read(const std::string& name, const std::stop_token& stop);
  /// Renames it, or adds it to `copies_`.
  void take(Copy file);
  void make_copies(const std::stop_token& stop);
  void fetch(const Copy& copy, const std::stop_token& stop);

  std::shared_ptr<Scratch> scratch_;
  ScratchNames names_;
  std::filesystem::path dir_;
  bool has_restored_ = false;
  bool has_saved_ = false;
  bool has_adopted_ = false;
  std::array<LogCopy, 2> logs_;
  bool has_nest_ = true;  ///< As far as is known.
  bool has_listed_ = false;
  std::optional<StoredFiles> files_;
  Notes::Names gone_;  ///< To be dropped once all that replaces them has arrived.
  std::vector<Copy> copies_;
};

}  // namespace tuned::tune::detail
