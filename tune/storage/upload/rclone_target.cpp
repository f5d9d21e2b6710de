#include <fmt/format.h>

#include <algorithm>
#include <tuned/error.hpp>
#include <vector>

#include "runtime/base/child/command.hpp"
#include "tune/proto/layout.hpp"
#include "tune/storage/upload/target.hpp"

namespace tuned::tune::detail {
namespace {

using Words = std::vector<std::string>;

constexpr std::chrono::seconds limit_for_a_look{60};
/// rclone tries each rule on each name.
constexpr int trials_per_pruning = 256;

/// A connection string, as in `:s3,secret_access_key=...:bucket`, may hold secrets.
std::string parameters_of(const std::string& remote) {
  const std::size_t begin = remote.find_first_of(",:", 1);
  if (begin == std::string::npos || remote[begin] == ':') return {};
  std::size_t end = begin;
  while (end < remote.size() && remote[end] == ',') {
    end = remote.find_first_of("=,:", end + 1);
    if (end == std::string::npos || remote[end] != '=') continue;
    // A quote counts only at the start of a value, and within that a doubled one stands for itself.
    const char quote = remote[++end];
    while ((quote == '"' || quote == '\'') && end < remote.size() && remote[end] == quote) {
      end = std::min(remote.find(quote, end + 1), remote.size()) + 1;
    }
    end = remote.find_first_of(",:", end);
  }
  return remote.substr(begin, end - begin);
}

class RcloneTarget final : public Target {
 public:
  explicit RcloneTarget(std::string dir) : dir_(std::move(dir)), secret_(parameters_of(dir_)) {}

  [[nodiscard]] std::string name() const override { return shown(dir_); }

  std::string read_marker(const std::stop_token& stop) override {
    // Through its folder: rclone takes a file that it fails to look up for an empty folder.
    const std::string only = fmt::format("--include=/{}", marker_name);
    return look({"cat", "--head", "256", "--max-depth", "1", only, "--", dir_}, stop);
  }

  bool is_empty(const std::stop_token& stop) override {
    return look({"lsf", "--", dir_}, stop).empty();
  }

  void write_marker(const std::string& text, const std::stop_token& stop) override {
    check(rclone({{"rcat", "--", marker()}, text, limit_for_a_look}, stop));
  }

  void remove_marker() override {
    check(rclone({{"deletefile", "--", marker()}, {}, limit_for_a_look}, {}));
  }

  void deliver_trials(const UploadBatch& batch, const std::stop_token& stop) override {
    const std::string from = canonical(batch.dir()) / "trials";
    const std::string to = dir_ + "/trials";
    check(rclone({{"copy", "--no-traverse", "--create-empty-src-dirs", "--", from, to}}, stop));
  }

  void deliver_record(const UploadBatch& batch, const std::stop_token& stop) override {
    const std::string top = canonical(batch.dir());  // A pinned path is only this process's.
    const std::string from = top + "/trials";
    const std::string to = dir_ + "/trials";
    // Some remotes keep no times, and a changed record often has the same size.
    check(rclone({{"copy", "--no-traverse", "--ignore-times", "--max-depth", "1", "--", top, dir_}},
                 stop));
    // `sync` deletes only what its rules include.
    std::string rules;
    for (std::size_t count = 0; const auto& [id, spared] : batch.pruning()) {
      const std::string trial = trial_dir({}, id).filename();
      for (const int kept : spared)
        rules += fmt::format("- /{}/{}/**\n", trial, checkpoint_name(kept));
      for (std::string digits = "[0-9][0-9][0-9][0-9][0-9][0-9]"; digits.size() <= longest_digits;
           digits += "[0-9]") {
        rules += fmt::format("+ /{}/{}{}/**\n", trial, checkpoint_prefix, digits);
      }
      if (++count % trials_per_pruning != 0 && count < batch.pruning().size()) continue;
      check(rclone({{"sync", "--filter-from", "-", "--", from, to}, rules + "- **\n"}, stop));
      rules.clear();
    }
    std::string names;
    for (const std::filesystem::path& path : batch.removed()) {
      const std::string& name = path.native();
      if (name.find_first_of("\r\n") == std::string::npos) names += name + '\n';
    }
    if (!names.empty()) check(rclone({{"delete", "--files-from-raw", "-", "--", to}, names}, stop));
  }

 private:
  /// A pattern for the ten digits of the largest iteration.
  static constexpr std::size_t longest_digits = 10 * std::string_view("[0-9]").size();

  [[nodiscard]] std::string marker() const { return dir_ + '/' + marker_name; }

  [[nodiscard]] std::string shown(std::string text) const {
    for (std::size_t at = 0; !secret_.empty() && (at = text.find(secret_)) != std::string::npos;) {
      text.erase(at, secret_.size());
    }
    return text;
  }

  /// The mirror does the retrying. A person's RCLONE_* variables must not mix progress into the
  /// output, ask questions, or widen what is deleted.
  static runtime::CommandResult rclone(runtime::Command command, const std::stop_token& stop) {
    command.words.insert(
        command.words.begin(),
        {"rclone", "--ask-password=false", "--interactive=false", "--progress=false",
         "--delete-excluded=false", "--retries=1", "--low-level-retries=2", "--contimeout=15s"});
    try {
      return runtime::run_command(command, stop);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::not_found) throw;
      throw Error(ErrorCode::not_found,
                  "a remote needs the program rclone, which is not on PATH. Install it, or for a "
                  "folder with a colon in its name, start with ./");
    }
  }

  /// Nothing where the folder or file is missing, for which rclone exits with 3 or 4.
  [[nodiscard]] std::string look(Words words, const std::stop_token& stop) const {
    const runtime::CommandResult result = rclone({std::move(words), {}, limit_for_a_look}, stop);
    if (result.exit_status == 3 || result.exit_status == 4) return {};
    check(result);
    return result.output;
  }

  void check(const runtime::CommandResult& result) const {
    if (result.fault.empty()) return;
    const std::string last_line = result.errors.substr(result.errors.rfind('\n') + 1);
    if (last_line.find("didn't find section in config file") != std::string::npos) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("rclone has no remote named '{}'. Write upload as REMOTE:PATH, with "
                              "one that `rclone listremotes` shows, or make one with `rclone "
                              "config`.",
                              dir_.substr(0, dir_.find_first_of(",:", 1))));
    }
    throw Error(ErrorCode::unavailable, "rclone " + result.fault + ": " + shown(last_line));
  }

  std::string dir_;
  std::string secret_;
};

}  // namespace

bool is_remote(const std::string& upload) {
  // A remote's name ends at a colon, or at the comma before its parameters, which may hold slashes.
  return upload.find(':') != std::string::npos &&
         upload.find_first_of(":,") < upload.find_first_of("/\\");
}

std::unique_ptr<Target> rclone_target(const std::string& remote,
                                      const std::string& experiment_name) {
  const bool is_open = remote.ends_with(':') || remote.ends_with('/');
  return std::make_unique<RcloneTarget>(remote + (is_open ? "" : "/") + experiment_name);
}

}  // namespace tuned::tune::detail
