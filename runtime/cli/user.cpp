#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <system_error>

#include "runtime/auth/ticket.hpp"
#include "runtime/cli/listing.hpp"

namespace tuned::cli {
namespace {

/// Makes standard output private if it is a file: `> alice.ticket` is readable by all.
void keep_output_private() {
  struct stat output {};
  if (::fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode)) {
    ::fchmod(STDOUT_FILENO, S_IRUSR | S_IWUSR);
  }
}

proto::Reply list_users(const Cluster& cluster) {
  proto::ToHead question;
  question.mutable_list_users();
  return ask(cluster, std::move(question));
}

}  // namespace

int add_user(const ListFlags& flags, const std::string& name, double weight) {
  const Cluster cluster = cluster_of(flags);
  // The secret key never leaves this process, except in the ticket.
  runtime::Ticket ticket = runtime::Ticket::read(flags.cluster);
  ticket.holder = name;
  ticket.keys = net::KeyPair::generate();
  proto::ToHead order;
  order.mutable_add_user()->set_name(name);
  order.mutable_add_user()->set_weight(weight);
  order.mutable_add_user()->set_public_key(ticket.keys.public_key);
  ask(cluster, order);

  keep_output_private();
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // It would leave a user without a ticket.
  if (std::fputs(ticket.text().c_str(), stdout) >= 0 && std::fflush(stdout) == 0) return 0;
  const std::string why = std::generic_category().message(errno);
  order.set_remove_user(name);
  ask(cluster, order);
  throw Error(ErrorCode::failed,
              fmt::format("cannot print the ticket: {}. The user was not added.", why));
}

int remove_user(const ListFlags& flags, const std::string& name) {
  proto::ToHead order;
  order.set_remove_user(name);
  ask(cluster_of(flags), std::move(order));
  fmt::print("removed {}\n", name);
  return 0;
}

Json users_json(const Cluster& cluster) {
  Json json = Json::array();
  for (const proto::Reply reply = list_users(cluster); const proto::UserRow& user : reply.users()) {
    json.push_back(
        {{"name", user.name()}, {"weight", user.weight()}, {"holds", to_json(user.holds())}});
  }
  return json;
}

int show_users(const ListFlags& flags) {
  const Cluster cluster = cluster_of(flags);
  if (flags.json) {
    print_json(users_json(cluster));
    return 0;
  }
  std::vector<Row> rows{{"NAME", "WEIGHT", "HOLDS"}};
  for (const proto::Reply reply = list_users(cluster); const proto::UserRow& user : reply.users()) {
    rows.push_back({user.name(), fmt::format("{}", user.weight()), describe(user.holds())});
  }
  print_table(rows);
  return 0;
}

}  // namespace tuned::cli
