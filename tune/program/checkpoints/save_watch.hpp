#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "tune/program/checkpoints/save_order.hpp"
#include "tune/storage/files/stamp.hpp"

namespace tuned::program {

/// Watches the files that a running program writes, tells a SaveOrder of each save, and keeps a
/// copy of each save for as long as the SaveOrder may choose it.
class SaveWatch {
 public:
  /// By their paths from the folder.
  using Stamps = std::map<std::filesystem::path, tune::detail::Stamp>;

  /// A checkpoint waits for a file that is being written; outputs are copied without it.
  enum class Role { checkpoint, outputs };

  /// `store` is a folder for the copies, which is made when needed and removed with this object.
  SaveWatch(std::filesystem::path dir, std::function<Stamps()> list, std::filesystem::path store,
            Role role, SaveOrder& order);
  SaveWatch(const SaveWatch&) = delete;
  SaveWatch& operator=(const SaveWatch&) = delete;
  ~SaveWatch();

  /// Polls the files for changes. `now_s` is the program's time.
  void look(double now_s);
  /// Stops waiting for files that the program keeps open for good, such as a database: those that
  /// were open at the last line, and still are at the next, or after a long quiet.
  void note_files_kept_open(double now_s, bool is_at_a_line);
  /// Whether a save seems whole, and has no copy yet.
  [[nodiscard]] bool has_a_save(double now_s, bool is_at_a_line) const;
  /// While the program is halted or gone: copies the files as the last look saw them, and drops the
  /// copies that can no longer be chosen. Gives the save's number.
  int copy();
  void on_line(double time_s);

  /// Moves the copy of that save into the empty `folder`.
  void hand_over(int save, const std::filesystem::path& folder);
  /// Once the program has ended: puts the files back as they were at that save. Logs stay.
  /// Gives the files that it has left as they are, since their copies were made in mid-save.
  [[nodiscard]] std::vector<std::filesystem::path> restore(int save);
  /// The files as they were at that save.
  [[nodiscard]] const Stamps& files_at(int save) const { return copies_.at(save); }

  /// As the last look saw them.
  [[nodiscard]] const Stamps& files() const { return files_; }
  [[nodiscard]] bool is_empty() const { return files_.empty(); }
  /// When a file last changed that is no log, in the program's time.
  [[nodiscard]] double changed_at_s() const { return changed_at_s_; }
  [[nodiscard]] bool is_a_log(const std::filesystem::path& file) const;

 private:
  struct Writes;

  void look_at(const std::filesystem::path& file, const tune::detail::Stamp& stamp, double now_s,
               Writes& writes);
  [[nodiscard]] bool turns_out_a_log(const std::filesystem::path& file,
                                     const tune::detail::Stamp& stamp, bool is_open);
  [[nodiscard]] double time_of(const tune::detail::Stamp& stamp, double now_s) const;
  [[nodiscard]] bool is_an_append(const std::filesystem::path& file,
                                  const tune::detail::Stamp& stamp) const;
  [[nodiscard]] bool has_only_grown(const std::filesystem::path& file,
                                    const tune::detail::Stamp& stamp) const;
  void copy_entry(const std::filesystem::path& file, const std::filesystem::path& folder,
                  Stamps& copied);
  [[nodiscard]] std::filesystem::path folder_of(int save) const {
    return store_ / std::to_string(save);
  }

  std::filesystem::path dir_;
  std::function<Stamps()> list_;
  std::filesystem::path store_;
  Role role_;
  SaveOrder& order_;
  Stamps files_;
  std::map<std::filesystem::path, double> open_;  ///< Files open for writing, and since when.
  std::set<std::filesystem::path> open_at_the_line_;
  std::set<std::filesystem::path> kept_open_;     ///< Each write to one is taken for a whole save.
  std::map<std::filesystem::path, int> appends_;  ///< Since the last line.
  std::set<std::filesystem::path> logs_;          ///< Recognized as logs by their growth.
  /// Files that were open when the watch began: the last copy before each was closed, or 0.
  std::map<std::filesystem::path, int> unfinished_;
  std::map<int, Stamps> copies_;
  double line_s_ = 0;
  double looked_at_s_ = 0;
  double changed_at_s_ = 0;
};

[[nodiscard]] bool is_named_as_a_log(const std::filesystem::path& file);

/// Everything below a checkpoint's folder. Nothing where that is missing.
[[nodiscard]] SaveWatch::Stamps entries_below(const std::filesystem::path& dir);

}  // namespace tuned::program
