#include "runtime/cluster/slurm/slurm.hpp"

#include <fmt/format.h>

#include <sstream>

#include "runtime/base/child/command.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/cluster/archive.hpp"
#include "runtime/cluster/scripts.hpp"
#include "runtime/extension/environment.hpp"

namespace tuned::cluster {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds patience_with_slurm{120};
constexpr std::size_t id_digits = 12;

}  // namespace

Slurm::Slurm(const fs::path& state, const std::string& head_id, std::stop_token stop)
    : state_(fs::absolute(state)),
      program_(own_path()),
      job_name_("tuned-" + head_id.substr(0, id_digits)),
      stop_(std::move(stop)) {}

std::string Slurm::call(Words words, std::string input) const {
  const std::string program = words.front();
  // Unsets the user's SQUEUE_* and SCANCEL_* filters, which would hide jobs.
  Words unsetting{"env"};
  for (const auto& [name, value] : runtime::current_variables()) {
    if (name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_")) {
      unsetting.push_back("--unset=" + name);
    }
  }
  words.insert(words.begin(), unsetting.begin(), unsetting.end());
  runtime::CommandResult result =
      runtime::run_command({std::move(words), std::move(input), patience_with_slurm}, stop_);
  if (result.fault.empty()) return std::move(result.output);
  throw Error(ErrorCode::unavailable,
              fmt::format("{} {}: {}", program, result.fault, result.errors));
}

std::vector<Job> Slurm::jobs() const {
  std::istringstream rows(
      call({"squeue", "--me", "--all", "--noheader", "--name=" + job_name_,
            "--states=PENDING,CONFIGURING,RUNNING,SUSPENDED", "--format=%i %k"}));
  std::vector<Job> jobs;
  for (Job job; rows >> job.id >> std::ws && std::getline(rows, job.node);) jobs.push_back(job);
  return jobs;
}

Job Slurm::submit(const SlurmPool& pool, const std::string& node) const {
  const fs::path log = log_of(node);
  fs::create_directories(log.parent_path());
  fs::remove(log);
  // For `tuned down`, which also cancels the jobs of a head that has crashed.
  Replacement name(log.parent_path() / "job-name");
  name.write(job_name_);
  name.finish();
  Words words = sbatch_for(pool);
  // The log's path is relative, since Slurm would expand a % in it.
  words.insert(words.end(),
               {"--job-name=" + job_name_, "--comment=" + node,
                "--chdir=" + log.parent_path().native(), "--output=" + log.filename().native()});
  const std::string answer =
      call(std::move(words), job_script(pool, node, program_, state_ / "node.ticket"));
  return {answer.substr(0, answer.find_first_of(";\n")), node};
}

void Slurm::cancel(const Job& job) const { static_cast<void>(call({"scancel", job.id})); }

fs::path Slurm::log_of(const std::string& node) const { return state_ / "slurm" / (node + ".log"); }

bool Slurm::is_used() const { return fs::exists(state_ / "slurm"); }

}  // namespace tuned::cluster
