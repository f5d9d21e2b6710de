// `tuned rerun`: one trial again, on this host and in the foreground.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <set>
#include <system_error>

#include "runtime/base/child/command.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/base/text.hpp"
#include "runtime/extension/environment.hpp"
#include "runtime/extension/shared_files.hpp"
#include "tune/cli/commands.hpp"
#include "tune/cli/dry_run.hpp"
#include "tune/cli/recorded_command.hpp"
#include "tune/cli/results.hpp"
#include "tune/program/arguments/placeholders.hpp"
#include "tune/program/child.hpp"
#include "tune/storage/changes/code.hpp"
#include "tune/storage/database/json.hpp"
#include "tune/storage/database/record.hpp"
#include "tune/storage/files/outputs.hpp"

namespace tuned::cli {
namespace {

namespace fs = std::filesystem;
using ShippedFiles = std::vector<runtime::ShippedFile>;

/// A new folder in TMPDIR that is laid out like a trial's. In the end it keeps only what the
/// command has written.
class RerunFolder {
 public:
  RerunFolder() {
    std::string pattern = fs::absolute(fs::temp_directory_path()) / "tuned-rerun-XXXXXX";
    if (::mkdtemp(pattern.data()) == nullptr) {
      throw FileError(errno, "cannot make a folder in TMPDIR", {});
    }
    top_ = pattern;
  }
  RerunFolder(const RerunFolder&) = delete;
  RerunFolder& operator=(const RerunFolder&) = delete;

  ~RerunFolder() {
    std::error_code ignored;
    for (const auto& [path, written] : given_) {
      if (fs::is_symlink(path, ignored) || fs::last_write_time(path, ignored) == written) {
        ::unlink(path.c_str());
      }
    }
    // A folder comes after those in it, and stays unless it is empty.
    for (const fs::path& folder : folders_) ::rmdir(folder.c_str());
    if (::rmdir(top_.c_str()) == 0) return;
    const fs::path shown = fs::exists(dir(), ignored) ? dir() : top_;
    std::fputs(("tuned: its files are in " + printable(shown.native()) + '\n').c_str(), stderr);
  }

  [[nodiscard]] fs::path dir() const { return top_ / tune::detail::work_in_nest; }

  fs::path add_folder(const fs::path& name) {
    fs::path folder = top_;
    for (const fs::path& part : tune::detail::work_in_nest / name) {
      if (part.empty()) continue;
      fs::create_directory(folder /= part);
      folders_.insert(folder);
    }
    return folder;
  }

  /// `make` gets the path at which to make the file or link.
  void add(const fs::path& name, const std::function<void(const fs::path&)>& make) {
    const fs::path path = add_folder(name.parent_path()) / name.filename();
    given_[path] = {};
    make(path);
    std::error_code dangles;
    given_[path] = fs::last_write_time(path, dangles);
  }

  void add_text(const fs::path& name, const std::string& text, bool executable) {
    add(name, [&](const fs::path& path) {
      OutputFile(path, OutputFile::Keep::nothing, executable).write(text);
      // Dated back, so that a write within the same tick of the clock shows.
      fs::last_write_time(path, fs::last_write_time(path) - std::chrono::milliseconds(20));
    });
  }

 private:
  fs::path top_;
  std::map<fs::path, fs::file_time_type> given_;
  std::set<fs::path, std::greater<>> folders_;
};

void furnish(RerunFolder& folder, const program::Layout& layout, const ShippedFiles& files,
             const program::Filling& filling) {
  for (const std::string& name : layout.empty_folders) folder.add_folder(name);
  for (const runtime::ShippedFile& file : files) {
    if (file.is_empty_folder) {
      folder.add_folder(file.name);
    } else if (std::ranges::count(layout.templates, file.name.native()) > 0) {
      folder.add_text(file.name, filling.fill_lines(read_whole(file.source)), file.executable);
    } else {
      folder.add(file.name, [&file](const fs::path& path) {
        fs::remove(path);  // A shipped params.json replaces the trial's.
        copy_regular_file(fs::canonical(file.source), path);
      });
    }
  }
  for (const auto& link : layout.links) {
    folder.add(link.first,
               [&link](const fs::path& path) { fs::create_symlink(link.second, path); });
  }
}

std::atomic<pid_t> foreground_child = 0;
std::atomic<int> foreground_signal = 0;

/// The terminal sends SIGINT to the command too. This process outlasts it, to tidy up.
void pass_on_signals() {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int number, siginfo_t* info, void* /*context*/) {
    foreground_signal = number;
    const pid_t child = foreground_child;
    if (child > 0 && info->si_code != SI_KERNEL) ::kill(child, number);
  };
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before {};
    ::sigaction(number, nullptr, &before);
    if (before.sa_handler != SIG_IGN) ::sigaction(number, &action, nullptr);
  }
}

/// Gives the status as a shell would. The command shares this process's terminal and streams.
int run_in_foreground(Words words, const Variables& variables, const fs::path& dir) {
  if (words.empty()) throw Error(ErrorCode::invalid_argument, "no word of the command is left.");
  // A program that waits for an acknowledgement of each iteration finds them all there.
  const net::Fd acknowledgements(::memfd_create("acknowledgements", 0));
  const std::string lines(std::size_t{1} << 20U, '\n');
  std::ignore = ::pwrite(acknowledgements.get(), lines.data(), lines.size(), 0);
  const std::vector<char*> argv = runtime::pointers_to(words);
  const pid_t child = ::fork();
  if (child < 0)
    throw std::system_error(errno, std::generic_category(), "cannot start the command");
  if (child == 0) {  // This process has no other thread, so its child may allocate.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(acknowledgements.get(), program::Child::acknowledgements);
    for (const auto& [name, value] : variables) ::setenv(name.c_str(), value.c_str(), 1);
    if (::chdir(dir.c_str()) == 0) ::execvp(argv[0], argv.data());
    std::perror(("tuned: cannot run " + printable(words.front())).c_str());
    ::_exit(127);
  }
  foreground_child = child;
  int status = 0;
  ::waitpid(child, &status, 0);
  foreground_child = 0;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int run_once(const config::Search& search, const RecordedCommand& command,
             const ShippedFiles& files, const tune::TrialResult& trial, const program::Run& run) {
  RerunFolder folder;
  const fs::path checkpoint_dir = folder.add_folder(tune::detail::checkpoint_dir_name);
  const auto own = program::own_names(trial.id, run, checkpoint_dir, 0);
  const program::Filling filling(command.spellings, trial.params, own);
  folder.add_text("params.json",
                  tune::detail::plain_json(tune::detail::to_proto(trial.params)) + '\n', false);
  furnish(folder, search.spec.layout, files, filling);

  Variables variables = search.options.env.vars;
  for (const auto& each : {filling.variables(), program::own_variables(own)}) {
    for (const auto& [name, value] : each) variables[name] = value;
  }
  variables["TUNED_ACK_FD"] = std::to_string(program::Child::acknowledgements);
  variables["PWD"] = folder.dir();
  if (search.spec.layout.has_shared_files)
    variables[program::shared_dir_variable] = folder.dir() / runtime::shared_files_folder;
  const Words words = filling.fill(command.words);
  fmt::print(stderr, "tuned: trial {}: {}\n", trial.id, printable(quoted_line(words)));
  if (foreground_signal != 0) return 128 + foreground_signal;
  const int status = run_in_foreground(words, variables, folder.dir());
  if (std::ranges::count(search.spec.success_exit_codes, status) > 0) return 0;
  return status != 0 ? status : status_failed;
}

fs::path find_search_file(const RecordedCommand& command, const fs::path& experiment) {
  fs::path nearby =
      (experiment.parent_path() / command.search_file_from_storage).lexically_normal();
  // Only a storage inside the search file's folder moves with it.
  const bool moves_along = is_within(experiment, nearby.parent_path());
  if (moves_along && fs::exists(nearby)) return nearby;
  if (fs::exists(command.search_file)) return command.search_file;
  throw Error(ErrorCode::not_found,
              fmt::format("{} is gone, and a rerun needs its files and variables. Put it back, or "
                          "continue the experiment once from its new place.",
                          printable(command.search_file.native())));
}

/// Which of the shipped files and variables differ from those of `recorded`, in words.
std::string changes_since(const tune::proto::Code& recorded, const std::string& salt,
                          const config::Search& search, const ShippedFiles& files) {
  std::map<fs::path, fs::path> sources;
  for (const runtime::ShippedFile& file : files) sources[file.name] = file.source;
  tune::proto::Code now = recorded;
  for (tune::proto::Code::Part& part : *now.mutable_parts()) {
    const Variables& variables = search.options.env.vars;
    if (part.kind() == "variable" && variables.contains(part.name())) {
      tune::proto::Code alone;
      (*alone.add_parts() = part).set_content(runtime::hash_bytes(variables.at(part.name())));
      part = tune::detail::salted(alone, salt).parts(0);
    } else if (part.kind() == "file" && sources.contains(part.name())) {
      const net::Fd fd(::open(sources.at(part.name()).c_str(), O_RDONLY | O_CLOEXEC));
      if (fd && fs::is_regular_file(sources.at(part.name())))
        part.set_content(runtime::hash_file(fd.get()));
    }
  }
  return tune::detail::change_between(recorded, now).text;
}

}  // namespace

int rerun_trial(const std::string& dir, std::optional<int> trial_id) {
  const RecordedResults results(dir);
  const fs::path above = fs::weakly_canonical(results.dir()).parent_path();
  if (above.filename() == "confirmation" && fs::exists(above.parent_path() / "experiment.db")) {
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format(
            "that is a confirmation, whose runs are those of other trials. Rerun one in {}.",
            printable(above.parent_path().native())));
  }
  if (!trial_id) results.require_certain();
  if (!trial_id && !results.best()) return results.status(true);
  const int id = trial_id ? *trial_id : results.best()->id;

  std::optional<tune::detail::Record> record(std::in_place, results.dir(),
                                             tune::detail::ReadOnly{});
  const tune::proto::TrialRow row = record->trial(id);
  const std::optional<RecordedCommand> command = RecordedCommand::parse(record->command_of(id));
  if (!command) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("the record has no command for trial {}. Only `tuned run` stores one: "
                            "where an earlier release ran it, continue the experiment once.",
                            id));
  }
  const tune::proto::Code code =
      record->revisions().at(std::max(row.revision(), ~row.revision())).code;
  const std::string salt = record->known_salt();
  record.reset();  // An open reader would keep a running experiment's log from being emptied.

  const config::Search search = config::read_search(find_search_file(*command, results.dir()),
                                                    [&results](tune::Options& options) {
                                                      options.storage = results.dir().parent_path();
                                                      options.learn_from.clear();
                                                    });
  if (search.spec.speaks) {
    throw Error(ErrorCode::invalid_argument,
                "a command with `protocol` runs only in a search. Give the trial's parameters to a "
                "new one, under `try_first`.");
  }
  fs::current_path(search.folder);
  const ShippedFiles files = files_of(search);
  if (const std::string change = changes_since(code, salt, search, files); !change.empty()) {
    fmt::print(stderr, "tuned: warning: since trial {} ran, {}.\n", id, change);
  }
  const tune::TrialResult trial = tune::detail::from_proto(row, results.dir());
  if (trial.cloned_from) {
    fmt::print(
        stderr,
        "tuned: warning: trial {} began at a checkpoint of trial {}, but starts afresh now.\n", id,
        *trial.cloned_from);
  }
  std::vector<program::Run> runs = search.runs;
  runs.resize(runs.empty() ? 1 : static_cast<std::size_t>(search.options.max_iterations));
  pass_on_signals();
  int status = 0;
  for (const program::Run& run : runs) {
    status = std::max(status, run_once(search, *command, files, trial, run));
    if (foreground_signal != 0) return 128 + foreground_signal;
  }
  return status;
}

}  // namespace tuned::cli
