#include "net/address.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <climits>
#include <fstream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <system_error>

#include "net/fd.hpp"

namespace tuned::net {
namespace {

using Candidates = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Candidates look_up(const std::string& host) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_DGRAM};
  addrinfo* list = nullptr;
  // Any port but 0 lets a datagram socket be connected.
  if (const int error = getaddrinfo(host.c_str(), "9", &hints, &list); error != 0) {
    throw std::runtime_error("cannot find the host " + host + ": " + gai_strerror(error));
  }
  return {list, &freeaddrinfo};
}

const addrinfo& preferred(const Candidates& candidates) {
  for (const addrinfo* each = candidates.get(); each != nullptr; each = each->ai_next) {
    if (each->ai_family == AF_INET) return *each;
  }
  return *candidates;
}

std::string numeric_host(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

std::string default_interface() {
  std::ifstream routes("/proc/net/route");
  for (std::string line; std::getline(routes, line);) {
    std::string name;
    std::string destination;
    std::istringstream(line) >> name >> destination;
    if (destination == "00000000") return name;
  }
  return {};
}

bool is_made_of(std::string_view host, std::string_view punctuation) {
  return !host.empty() && std::ranges::all_of(host, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           punctuation.find(letter) != std::string_view::npos;
  });
}

}  // namespace

Address Address::parse(std::string_view text) {
  const auto refusal = [&](const std::string& why) {
    return std::invalid_argument("\"" + std::string(text) + "\" is not an address: " + why +
                                 ". Write HOST:PORT, such as 10.0.0.5:7000 or [::1]:7000.");
  };
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) throw refusal("it has no port");

  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const bool is_ipv6 = bracketed && host.find(':') != std::string_view::npos;
  if (host != "*" && !is_made_of(host, is_ipv6 ? ".-_:%" : ".-_")) {
    throw refusal("its host is neither a name nor an IP address");
  }

  Address address{.host = std::string(host)};
  const std::string_view port = text.substr(colon + 1);
  const auto [end, error] = std::from_chars(port.begin(), port.end(), address.port);
  if (error != std::errc() || end != port.end()) {
    throw refusal("its port is not a number from 0 to 65535");
  }
  return address;
}

std::string Address::text() const {
  return (is_ipv6() ? "[" + host + "]" : host) + ":" + std::to_string(port);
}

bool is_wildcard(std::string_view host) { return host == "0.0.0.0" || host == "::" || host == "*"; }

std::string resolve(const std::string& host) {
  const Candidates candidates = look_up(host);
  const addrinfo& best = preferred(candidates);
  return numeric_host(best.ai_addr, best.ai_addrlen);
}

std::string own_host_towards(const Address& peer) {
  const Candidates candidates = look_up(peer.host);
  const addrinfo& target = preferred(candidates);
  const Fd probe(socket(target.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage storage{};
  auto* own = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  if (!probe || connect(probe.get(), target.ai_addr, target.ai_addrlen) != 0 ||
      getsockname(probe.get(), own, &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "no route to " + peer.text());
  }
  return numeric_host(own, size);
}

std::string own_host() {
  std::string best = "127.0.0.1";
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return best;
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(list, &freeifaddrs);
  const std::string wanted = default_interface();
  bool found = false;
  for (const ifaddrs* each = list; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != AF_INET) continue;
    if ((each->ifa_flags & IFF_UP) == 0 || (each->ifa_flags & IFF_LOOPBACK) != 0) continue;
    if (each->ifa_name == wanted) return numeric_host(each->ifa_addr, sizeof(sockaddr_in));
    if (!std::exchange(found, true)) best = numeric_host(each->ifa_addr, sizeof(sockaddr_in));
  }
  return best;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (::gethostname(name.data(), name.size() - 1) != 0 || name[0] == '\0') return "node";
  return name.data();
}

}  // namespace tuned::net
