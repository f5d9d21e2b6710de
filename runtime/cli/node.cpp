#include "net/address.hpp"
#include "runtime/auth/redial.hpp"
#include "runtime/auth/ticket.hpp"
#include "runtime/cli/commands.hpp"
#include "runtime/cli/daemon.hpp"

namespace tuned::cli {

int run_node(const std::string& ticket_path, const NodeFlags& flags) {
  runtime::NodeOptions options = to_options(flags);
  const runtime::Ticket ticket = runtime::Ticket::read(ticket_path);
  options.head = ticket.head;
  options.keys = ticket.keys;
  if (ticket_path != "-") options.ticket = ticket_path;
  options.host = net::own_host_towards(net::Address::parse(ticket.head.address));
  options.head_timeout = runtime::usual_head_timeout;
  if (!flags.head_timeout.empty()) {
    options.head_timeout =
        std::chrono::duration<double>(parse_seconds("--head-timeout", flags.head_timeout));
  }
  return Daemon(flags).run_node(std::move(options));
}

}  // namespace tuned::cli
