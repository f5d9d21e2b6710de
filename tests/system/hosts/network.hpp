#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <string>

#include "tests/system/hosts/host.hpp"

namespace tuned::testing {

/// Hosts on one bridge. The bridge has a namespace of its own, and no way out.
class Network {
 public:
  /// Throws where why_no_hosts() gives a reason.
  Network();

  /// By default, its user has an id that no other host's has.
  Host& add(const std::string& name, std::optional<uid_t> user = {});
  /// One that can dial out, and silently drops every attempt to connect to it.
  Host& add_closed(const std::string& name);
  /// One on a network of its own, which dials out through `gateway`. Others reach nothing of it but
  /// `port`, as the gateway's `mapped_port`.
  Host& add_behind(Host& gateway, int mapped_port, const std::string& name, int port);

  /// Drops all packets between two hosts, once `after_bytes` more have passed between them.
  static void cut(Host& from, Host& to, std::uint64_t after_bytes = 0);
  /// Whether that cut has dropped any of `from`'s.
  [[nodiscard]] static bool has_dropped(Host& from, Host& to);
  static void heal(Host& from, Host& to);

  /// Starts to record every packet that crosses the bridge.
  void start_capture();
  /// Those up to now, in pcap format. Throws where any is missing.
  [[nodiscard]] std::string finish_capture();

 private:
  [[nodiscard]] uid_t next_user() const;

  Host bridge_;
  Process* capture_ = nullptr;
  std::list<Host> hosts_;
};

}  // namespace tuned::testing
