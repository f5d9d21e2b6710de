#include "tune/cli/caller_link.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "runtime/base/files/file_io.hpp"
#include "tune/proto/convert.hpp"
#include "tune/storage/database/json.hpp"

namespace tuned::cli {
namespace {

using tune::detail::Caller;

[[noreturn]] void lose_the_caller() {
  throw Error(ErrorCode::unavailable, "--caller: nothing answers on that socket.");
}

std::string params_text(const tune::Params& params) {
  return tune::detail::plain_json(tune::detail::to_proto(params));
}

}  // namespace

CallerLink::CallerLink(int socket) : socket_(socket) {
  // Not by the socket's end, since a fork of the caller may hold that open. An answer then proves
  // that the caller did not die before this call.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::fcntl(socket, F_SETFD, FD_CLOEXEC);
  wishes_ = ask({{"type", "hello"}, {"protocol", 1}});
}

Caller CallerLink::join(tune::Options& options) {
  Caller caller{.restarts_failed = wishes_.value("restart_failed", false),
                .how_to_continue = wishes_.value("how_to_continue", "")};
  if (wants("trial")) {
    caller.complete = [this](const tune::TrialResult& trial) {
      const Json answer = ask({{"type", "trial"},
                               {"trial", trial.id},
                               {"params", Json::parse(params_text(trial.params))},
                               {"is_clone", trial.cloned_from.has_value()}});
      return tune::detail::from_proto(tune::detail::parse_params(answer.at("params").dump()));
    };
  }
  if (wants("report")) {
    caller.judge = [this](const tune::proto::Iteration& row, const tune::Params& params) {
      const std::string line = tune::detail::result_line(row, params_text(params));
      const Json answer = ask({{"type", "report"}, {"result", Json::parse(line)}});
      if (answer.value("end_experiment", false)) return Caller::Answer::end_experiment;
      return answer.value("end_trial", false) ? Caller::Answer::end_trial : Caller::Answer::proceed;
    };
  }
  if (wants("end")) {
    options.after_sync = [this, own = options.after_sync](const tune::TrialResult& trial) {
      if (own) own(trial);
      ask({{"type", "end"}, {"result", Json::parse(tune::detail::plain_json(trial))}});
    };
  }
  return caller;
}

void CallerLink::send_results(Json results) {
  send({{"type", "results"}, {"results", std::move(results)}});
}

void CallerLink::send_error(const std::string& message) {
  send({{"type", "error"}, {"message", message}});
}

void CallerLink::send(const Json& message) {
  const std::string line = message.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
  if (!write_all(socket_.get(), line)) lose_the_caller();
}

Json CallerLink::ask(const Json& question) {
  const std::scoped_lock lock(mutex_);
  send(question);
  std::string line;
  for (std::array<char, 4096> chunk{}; !line.ends_with('\n');) {
    const ssize_t size = ::read(socket_.get(), chunk.data(), chunk.size());
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) lose_the_caller();
    line.append(chunk.data(), static_cast<std::size_t>(size));
  }
  Json answer = Json::parse(line);
  if (answer.value("type", "") == "error")
    throw Error(ErrorCode::failed, answer.value("message", ""));
  return answer;
}

bool CallerLink::wants(const char* type) const {
  const auto types = wishes_.value("wants", std::vector<std::string>());
  return std::ranges::find(types, type) != types.end();
}

}  // namespace tuned::cli
