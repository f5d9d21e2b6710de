#include "tests/system/hosts/network.hpp"

#include <fmt/format.h>

#include <csignal>
#include <stdexcept>

namespace tuned::testing {
namespace {

constexpr uid_t first_user = 2001;
constexpr const char* bridge_address = "10.77.0.254";

/// A cable from `host`'s eth0 to a new `socket` of `other`.
void plug(const Host& host, const Host& other, const std::string& socket) {
  const Finished made = run({"sh", "-c",
                             fmt::format("ip link add name {} netns {} type veth peer name eth0 "
                                         "netns {}",
                                         socket, other.pid(), host.pid())},
                            {.env = {{"PATH", "/usr/sbin:/usr/bin:/sbin:/bin"}}});
  if (made.status != 0) throw std::runtime_error("cannot plug in " + host.name() + ": " + made.err);
}

void bring_up(Host& host, const std::string& link, const std::string& address) {
  host.as_root(fmt::format("ip address add {1}/24 dev {0}; ip link set {0} up", link, address));
}

void apply_rules(Host& host, const std::string& rules) {
  host.as_root("nft -f - <<'END'\n" + rules + "\nEND\n");
}

std::string cut_table(const Host& other) { return "ip cut_" + other.name(); }

bool says(const std::string& text, const char* words) { return text.find(words) != text.npos; }

}  // namespace

Network::Network() : bridge_("bridge", bridge_address, root_user) {
  bridge_.as_root("ip link add name br0 type bridge");
  bring_up(bridge_, "br0", bridge_address);
}

uid_t Network::next_user() const { return first_user + static_cast<uid_t>(hosts_.size()); }

Host& Network::add(const std::string& name, std::optional<uid_t> user) {
  const std::size_t number = hosts_.size() + 1;
  Host& host =
      hosts_.emplace_back(name, fmt::format("10.77.0.{}", number), user.value_or(next_user()));
  const std::string socket = fmt::format("port{}", number);
  plug(host, bridge_, socket);
  bridge_.as_root(fmt::format("ip link set {} master br0 up", socket));
  bring_up(host, "eth0", host.address());
  return host;
}

Host& Network::add_closed(const std::string& name) {
  Host& host = add(name);
  apply_rules(host, R"(table inet closed {
    chain input {
      type filter hook input priority 0; policy drop;
      iif lo accept
      ct state established,related accept
    }
  })");
  return host;
}

Host& Network::add_behind(Host& gateway, int mapped_port, const std::string& name, int port) {
  const std::string subnet = fmt::format("10.77.{}.", hosts_.size() + 1);
  Host& host = hosts_.emplace_back(name, subnet + "2", next_user());
  plug(host, gateway, "inner");
  bring_up(gateway, "inner", subnet + "1");
  bring_up(host, "eth0", host.address());
  host.as_root("ip route add default via " + subnet + "1");
  gateway.as_root("echo 1 >/proc/sys/net/ipv4/ip_forward");
  apply_rules(gateway, fmt::format(R"(table ip gateway {{
    chain inward {{
      type nat hook prerouting priority -100;
      iifname eth0 ip daddr {} tcp dport {} dnat to {}:{}
    }}
    chain outward {{
      type nat hook postrouting priority 100;
      oifname eth0 masquerade
    }}
  }})",
                                   gateway.address(), mapped_port, host.address(), port));
  return host;
}

void Network::cut(Host& from, Host& to, std::uint64_t after_bytes) {
  // Both rules are at `to`, and share the quota, so that the two directions fail together.
  apply_rules(to, fmt::format(R"(table {0} {{
    quota passed {{ over {2} bytes }}
    counter dropped {{ }}
    chain input {{
      type filter hook input priority -1;
      ip saddr {1} quota name passed counter name dropped drop
    }}
    chain output {{
      type filter hook postrouting priority -1;
      ip daddr {1} quota name passed drop
    }}
  }})",
                              cut_table(from), from.address(), after_bytes));
}

bool Network::has_dropped(Host& from, Host& to) {
  return !says(to.as_root("nft list counter " + cut_table(from) + " dropped"), "packets 0 ");
}

void Network::heal(Host& from, Host& to) { to.as_root("nft delete table " + cut_table(from)); }

void Network::start_capture() {
  capture_ = &bridge_.start({"tcpdump", "-n", "-i", "br0", "-Z", "root", "--buffer-size=131072",
                             "--packet-buffered", "-w", "-"});
  const auto listens = [this] { return says(capture_->err(), "listening on"); };
  if (!eventually([&] { return listens() || !capture_->running(); }) || !listens()) {
    throw std::runtime_error("tcpdump did not start: " + capture_->err());
  }
}

std::string Network::finish_capture() {
  // Packets are written in order, so all are there once this one is.
  constexpr const char* last_words = "the-capture-ends-here";
  hosts_.front().run(
      {"bash", "-c", fmt::format("echo {} >/dev/udp/{}/9", last_words, bridge_address)});
  const bool is_whole = eventually([this] { return says(capture_->out(), last_words); });
  capture_->signal(SIGTERM);
  capture_->wait();
  if (!is_whole || !says(capture_->err(), "\n0 packets dropped by kernel")) {
    throw std::runtime_error("the capture lacks packets: " + capture_->err());
  }
  return capture_->out();
}

}  // namespace tuned::testing
