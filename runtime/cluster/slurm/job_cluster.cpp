#include "runtime/cluster/slurm/job_cluster.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "runtime/auth/ticket.hpp"
#include "runtime/base/files/file_io.hpp"
#include "runtime/cluster/archive.hpp"
#include "runtime/extension/environment.hpp"

namespace tuned::cluster {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds patience_with_stragglers{60};
constexpr std::chrono::seconds patience_at_the_end{30};

std::string slurm_variable(const char* name) {
  if (const char* value = std::getenv(name)) return value;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("{} is not set, so this is not a Slurm job. Put the command in a script "
                          "for sbatch, or run it under salloc.",
                          name));
}

/// One task a host, with all that the job has there, however the job has divided it into tasks.
Words srun_for(unsigned hosts, const Words& node_flags) {
  Words words{"env"};
  for (const char* name :
       {"SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_GPUS_PER_TASK",
        "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_CORE", "SLURM_NTASKS_PER_SOCKET"}) {
    words.push_back(fmt::format("--unset={}", name));
  }
  words.insert(words.end(),
               {"srun", fmt::format("--nodes={}", hosts), fmt::format("--ntasks={}", hosts),
                "--ntasks-per-node=1", "--overlap", "--cpu-bind=none", "--mpi=none", "--input=all",
                "--export=ALL", "--no-kill", "--kill-on-bad-exit=0", "--wait=0", own_path(), "node",
                "--join=-", "--once"});
  words.insert(words.end(), node_flags.begin(), node_flags.end());
  return words;
}

net::Fd in_memory(const std::string& text) {
  net::Fd file(::memfd_create("ticket", MFD_CLOEXEC));
  if (!file || ::fchmod(file.get(), S_IRUSR) != 0 || !write_all(file.get(), text)) {
    throw Error(ErrorCode::failed, "cannot keep the ticket in memory.");
  }
  return file;
}

}  // namespace

JobCluster::JobCluster(runtime::NodeOptions own, const Words& node_flags)
    : job_(slurm_variable("SLURM_JOB_ID")),
      hosts_(runtime::parse_count(slurm_variable("SLURM_JOB_NUM_NODES")).value_or(1)),
      head_({.keys = net::KeyPair::generate(),
             .listen = "0.0.0.0:0",
             .admin_ticket = admin_keys_.public_key,
             .node_ticket = node_keys_.public_key,
             .awaits_own_node = true}),
      link_(head_.endpoint(), admin_keys_) {
  const net::Address address{net::own_host(), net::Address::parse(head_.endpoint().address).port};
  own.head = head_.endpoint();
  own.head.address = address.text();
  own.keys = node_keys_;
  own.is_heads = true;
  own.host = address.host;
  own_node_.emplace(std::move(own));

  const net::Endpoint head{.address = address.text(), .public_key = head_.endpoint().public_key};
  ticket_ = in_memory(runtime::Ticket{"admin", head, admin_keys_}.text());
  const runtime::Command srun{srun_for(hosts_, node_flags),
                              runtime::Ticket{"node", head, node_keys_}.text()};
  srun_ = std::async(std::launch::async,
                     [srun, stop = stop_.get_token()] { return runtime::run_command(srun, stop); });
}

JobCluster::~JobCluster() {
  try {
    stop_nodes();
  } catch (const std::exception& error) {
    fmt::print(stderr, "tuned: {} Slurm ends the nodes with the job.\n", error.what());
  }
  stop_.request_stop();
  srun_.wait();
}

/// Signals through scancel, since a signalled srun kills the nodes before they have cleaned up.
void JobCluster::stop_nodes() {
  const std::vector<proto::NodeRow> live = nodes();
  if (live.empty() || live.front().variables().empty()) return;
  const std::string step = job_ + '.' + live.front().variables(0).value();
  const runtime::Command signal{{"scancel", "--signal=TERM", step}, "", patience_at_the_end};
  if (runtime::run_command(signal).fault.empty()) srun_.wait_for(patience_at_the_end);
}

std::vector<proto::NodeRow> JobCluster::nodes() {
  proto::ToHead question;
  question.mutable_list_nodes()->add_variables("SLURM_STEP_ID");
  const proto::Reply reply = link_.ask(question);
  std::vector<proto::NodeRow> live;
  for (const proto::NodeRow& node : reply.nodes()) {
    if (node.alive() && node.name() != own_node_->name()) live.push_back(node);
  }
  return live;
}

std::string JobCluster::await_nodes(const std::function<bool()>& is_unwanted) {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  std::vector<proto::NodeRow> live;
  while (!is_unwanted() && live.size() < hosts_) {
    if (srun_.wait_for(100ms) == std::future_status::ready && !is_unwanted()) {
      throw Error(ErrorCode::failed, fmt::format("the nodes did not start: srun {}.\n{}",
                                                 srun_.get().fault, srun_.get().errors));
    }
    live = nodes();
    const auto now = std::chrono::steady_clock::now();
    if (!deadline && !live.empty()) deadline = now + patience_with_stragglers;
    if (deadline && now > *deadline) break;
  }
  runtime::Amounts total;
  for (const proto::NodeRow& node : live) total += runtime::from_proto(node.total());
  return fmt::format("{} of {} nodes have joined, with {}", live.size(), hosts_,
                     runtime::describe(total, total));
}

std::string JobCluster::ticket_path() const {
  return fmt::format("/proc/{}/fd/{}", ::getpid(), ticket_.get());
}

}  // namespace tuned::cluster
