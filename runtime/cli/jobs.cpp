#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "runtime/base/text.hpp"
#include "runtime/cli/listing.hpp"

namespace tuned::cli {
namespace {

using Children = std::map<std::string, std::vector<const proto::JobRow*>>;

std::string age_of(std::int64_t started) {
  if (started == 0) return {};
  const auto now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
  const std::int64_t seconds = std::max<std::int64_t>(0, now - started);
  if (seconds < 120) return fmt::format("{}s", seconds);
  if (seconds < 7200) return fmt::format("{}m", seconds / 60);
  return fmt::format("{}h", seconds / 3600);
}

/// Appends the jobs under `parent` depth first, each before its children.
void add_in_order(Children& children, const std::string& parent,
                  std::vector<proto::JobRow>& ordered) {
  std::vector<const proto::JobRow*> jobs = std::move(children[parent]);
  children.erase(parent);
  std::ranges::sort(jobs, {}, [](const proto::JobRow* job) {
    return std::tuple(job->user(), job->about().started(), job->about().name(), job->id());
  });
  for (const proto::JobRow* job : jobs) {
    ordered.push_back(*job);
    add_in_order(children, job->id(), ordered);
  }
}

std::vector<proto::JobRow> list_jobs(const Cluster& cluster, bool with_trials) {
  proto::ToHead question;
  question.mutable_list_jobs()->set_all_users(true);
  question.mutable_list_jobs()->set_trials(with_trials);
  const proto::Reply reply = ask(cluster, std::move(question));
  Children children;
  for (const proto::JobRow& job : reply.jobs()) children[job.parent()].push_back(&job);
  std::vector<proto::JobRow> ordered;
  add_in_order(children, {}, ordered);
  return ordered;
}

}  // namespace

Json jobs_json(const Cluster& cluster, bool with_trials) {
  Json json = Json::array();
  for (const proto::JobRow& job : list_jobs(cluster, with_trials)) {
    const proto::About& about = job.about();
    json.push_back({{"id", job.id()},
                    {"user", job.user()},
                    {"kind", job.kind()},
                    {"name", about.name()},
                    {"parent", job.parent()},
                    {"started", about.started() == 0 ? Json() : Json(about.started())},
                    {"holds", job.has_holds() ? to_json(job.holds()) : Json()},
                    {"waiting", job.has_holds() ? Json(job.waiting()) : Json()},
                    {"place", about.place()}});
  }
  return json;
}

int show_jobs(const ListFlags& flags, bool with_trials) {
  const Cluster cluster = cluster_of(flags);
  if (flags.json) {
    print_json(jobs_json(cluster, with_trials));
    return 0;
  }
  std::vector<Row> rows{{"ID", "USER", "KIND", "NAME", "AGE", "HOLDS", "WAITING", "WHERE"}};
  for (const proto::JobRow& job : list_jobs(cluster, with_trials)) {
    const proto::About& about = job.about();
    rows.push_back({short_id(job.id()), job.user(), job.kind(), about.name(),
                    age_of(about.started()), describe(job.holds()),
                    job.has_holds() ? std::to_string(job.waiting()) : "", about.place()});
  }
  print_table(rows);
  return 0;
}

int stop(const ListFlags& flags, const std::string& id) {
  proto::ToHead order;
  order.set_stop(id);
  const proto::Reply reply = ask(cluster_of(flags), std::move(order));
  fmt::print("stopped the {}\n", printable(reply.stopped()));
  return 0;
}

}  // namespace tuned::cli
