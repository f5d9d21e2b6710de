#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "tune/storage/scratch.hpp"
#include "tune/trainable/scratch_names.hpp"

namespace tuned::tune::detail {

/// Moves one attempt's files between its node and the trial's folder. Members throw.
class Transfer {
 public:
  /// `is_first` says that `dir` has no logs yet.
  Transfer(std::shared_ptr<Scratch> scratch, ScratchNames names, std::filesystem::path dir,
           bool is_first);

  void send_checkpoint(int iteration);
  /// Its folder appears whole, or not at all.
  void fetch_checkpoint(int iteration);
  /// Appends what the logs have gained.
  void follow_logs();
  /// For an attempt that has ended before the trial's folder was made: where its scratch folder is
  /// empty, that becomes it. Making and removing folders is most of what a short trial costs.
  void adopt_scratch_folder();
  /// The rest of the logs, and what the trial left in its scratch folder.
  void collect();
  /// Removes the attempt's files from the node, as far as it can.
  void clear_node() noexcept;
  /// The last lines of this attempt's error output, of those that have arrived.
  [[nodiscard]] std::string error_tail() const;

 private:
  struct Log {
    std::string name;
    std::filesystem::path target;
    std::uint64_t copied = 0;
    bool is_moved = false;
  };

  void follow(Log& log);
  void fetch(const std::string& folder, const runtime::ScratchEntry& entry,
             const std::filesystem::path& target);

  std::shared_ptr<Scratch> scratch_;
  ScratchNames names_;
  std::filesystem::path dir_;
  bool is_first_;
  bool has_restored_ = false;
  bool has_adopted_ = false;
  std::array<Log, 2> logs_;
};

}  // namespace tuned::tune::detail
