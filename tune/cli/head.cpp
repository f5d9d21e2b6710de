#include "net/address.hpp"
#include "runtime/head/head_server.hpp"
#include "runtime/remote/log.hpp"
#include "runtime/remote/ticket.hpp"
#include "tune/cli/commands.hpp"
#include "tune/cli/daemon.hpp"

namespace tuned::cli {
namespace {

using runtime::Identity;
using runtime::Ticket;

/// The keys of an earlier start are kept, so that the tickets that people hold stay good.
Ticket read_or_make(const std::filesystem::path& path, const std::string& holder) {
  if (std::filesystem::exists(path)) return Ticket::read(path);
  return {.holder = holder, .keys = net::KeyPair::generate()};
}

net::Address parse_listen(const std::string& listen) {
  try {
    return net::Address::parse(listen);
  } catch (const std::invalid_argument& error) {
    throw Error(ErrorCode::invalid_argument, std::string("--listen: ") + error.what());
  }
}

}  // namespace

int run_head(const HeadFlags& flags) {
  runtime::NodeOptions node = to_options(flags.node);
  net::Address address = parse_listen(flags.listen);
  const std::filesystem::path state = node.state;
  if (state.empty()) throw Error(ErrorCode::invalid_argument, "--state needs a folder.");
  Daemon daemon(state);

  // The head's own key and its port are kept in the format of a ticket.
  Ticket own = read_or_make(state / "head.key", "head");
  Ticket admin = read_or_make(state / "admin.ticket", "admin");
  Ticket nodes = read_or_make(state / "node.ticket", "node");
  if (address.port == 0 && !own.head.address.empty()) {
    address.port = net::Address::parse(own.head.address).port;
  }
  const runtime::HeadServer head(
      {.keys = own.keys,
       .listen = address.text(),
       .tickets = {{admin.keys.public_key, {.role = Identity::Role::user, .user = "admin"}},
                   {nodes.keys.public_key, {.role = Identity::Role::node}}}});

  address.port = net::Address::parse(head.endpoint().address).port;
  if (net::is_wildcard(address.host)) address.host = net::own_host();
  own.head = admin.head =
      nodes.head = {.address = address.text(), .public_key = own.keys.public_key};
  node.head = head.endpoint();
  node.head.address = address.text();
  node.keys = nodes.keys;
  node.host = net::own_host_towards(address);
  return daemon.run_node(std::move(node), [&] {
    own.write(state / "head.key");
    nodes.write(state / "node.ticket");
    admin.write(state / "admin.ticket");
    runtime::log().info("the head listens at {}", address.text());
    runtime::log().info("to add a node:  tuned node --join {}", (state / "node.ticket").string());
    runtime::log().info("to use it:      export TUNED_CLUSTER={}",
                        std::filesystem::absolute(state / "admin.ticket").string());
  });
}

}  // namespace tuned::cli
