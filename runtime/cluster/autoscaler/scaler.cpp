#include "runtime/cluster/autoscaler/scaler.hpp"

#include <condition_variable>
#include <optional>

#include "runtime/base/files/files.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cluster/admin_link.hpp"
#include "runtime/cluster/autoscaler/scaling.hpp"

namespace tuned::cluster {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using runtime::log;

constexpr std::chrono::seconds round_period{1};
/// Slurm's controller serves everybody, so it is asked seldom, and only while there are jobs.
constexpr std::chrono::seconds queue_period{10};

class Rounds {
 public:
  Rounds(const Scaler::Options& options, const std::stop_token& stop)
      : file_(options.file),
        slurm_(options.state, options.head_id, stop),
        head_(options.head, options.admin_keys),
        is_in_doubt_(slurm_.is_used()) {}

  void run_one() {
    read_pools();
    if (pools_.empty() && jobs_.empty() && !is_in_doubt_) return;
    if ((is_in_doubt_ || !jobs_.empty()) && Clock::now() >= next_look_) {
      next_look_ = Clock::now() + queue_period;
      jobs_ = slurm_.jobs();
      is_in_doubt_ = false;
    }
    if (is_in_doubt_) return;
    proto::ToHead question;
    question.mutable_list_pending_demand();
    const std::chrono::duration<double> now = Clock::now().time_since_epoch();
    const Scaling::Orders orders = scaling_.plan(pools_, head_.ask(question), jobs_, now.count());
    for (const Job& job : orders.failed) report_failure(job);
    for (const Scaling::Release& order : orders.release) release(order);
    for (const Scaling::Submission& order : orders.submit) submit(order);
  }

 private:
  /// Where the file has a fault, the pools stay as they were.
  void read_pools() {
    std::error_code missing;
    const fs::file_time_type written = fs::last_write_time(file_, missing);
    if (std::exchange(written_, written) == written) return;
    pools_ =
        missing || fs::is_empty(file_) ? std::vector<SlurmPool>() : read_cluster_file(file_).pools;
  }

  void submit(const Scaling::Submission& order) try {
    const Job job = slurm_.submit(*order.pool, order.node);
    log().info("submitted the Slurm job {} for the node {}", job.id, job.node);
    scaling_.on_submitted(job);
    jobs_.push_back(job);
  } catch (const std::exception&) {
    scaling_.on_failure(order.pool->name);
    is_in_doubt_ = true;  // Slurm may have taken it, and failed only to answer.
    throw;
  }

  void release(const Scaling::Release& order) {
    if (!order.node_id.empty()) {
      proto::ToHead question;
      question.set_retire_node(order.node_id);
      try {
        head_.ask(question);
      } catch (const Error&) {
        return;  // The node has just been given work.
      }
    }
    slurm_.cancel(order.job);
    log().info("released the Slurm job {} of the node {}", order.job.id, order.job.node);
    scaling_.on_released(order.job);
    std::erase_if(jobs_, [&](const Job& job) { return job.id == order.job.id; });
  }

  void report_failure(const Job& job) const {
    constexpr std::uintmax_t quoted_bytes = 400;
    const fs::path path = slurm_.log_of(job.node);
    std::error_code missing;
    const std::uintmax_t size = fs::file_size(path, missing);
    const std::string why =
        missing
            ? "It has written no log: it was cancelled, or cannot see the head's folder."
            : "Its log ends: " + read_part(path, size - std::min(size, quoted_bytes), quoted_bytes);
    log().warn("the Slurm job {} ended before {} had joined. {}", job.id, job.node, printable(why));
  }

  fs::path file_;
  std::optional<fs::file_time_type> written_;
  std::vector<SlurmPool> pools_;
  Slurm slurm_;
  AdminLink head_;
  Scaling scaling_;
  std::vector<Job> jobs_;
  bool is_in_doubt_;  ///< There may be jobs that `jobs_` lacks.
  Clock::time_point next_look_;
};

void scale(const std::stop_token& stop, const Scaler::Options& options) try {
  Rounds rounds(options, stop);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  for (std::string last_fault; !stop.stop_requested();) {
    try {
      rounds.run_one();
    } catch (const std::exception& error) {
      const bool is_new = std::exchange(last_fault, error.what()) != error.what();
      if (is_new && !stop.stop_requested()) log().warn("{}", printable(last_fault));
    }
    never.wait_for(lock, stop, round_period, [] { return false; });
  }
} catch (const std::exception& error) {
  log().error("no Slurm job will be submitted: {}", error.what());
}

}  // namespace

Scaler::Scaler(Options options) : thread_(scale, std::move(options)) {}

}  // namespace tuned::cluster
