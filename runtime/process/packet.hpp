// What a node, its launcher and its fork servers say to each other, over SOCK_SEQPACKET sockets.
// A fork server runs before any initializer, so this needs the C library alone, and no allocator.
#pragma once

#include <array>
#include <climits>
#include <cstdint>
#include <span>
#include <string_view>

#include "net/fd.hpp"

namespace tuned::runtime {

/// Where the launcher, a fork server and a worker each find their socket to the node.
inline constexpr int node_fd = 3;
/// Where the launcher finds Leftovers::lock.
inline constexpr int lock_fd = 4;

// A program's roles, as its argv[1]. A variable would be inherited by a worker's children.
// argv[2] counts the entries at the front of the environment that are for the loader alone.
inline constexpr const char* fork_server_flag = "--tuned-fork-server";
inline constexpr const char* fresh_worker_flag = "--tuned-worker";  ///< argv[3] is its folder.
/// Hides a variable of the worker from the loader, which has its own of that name.
inline constexpr std::string_view shadow_prefix = "TUNED_SHADOWED_";

/// A fork server may be of another release than its node, so these keep their numbers and layout.
struct Packet {
  enum class Kind : std::uint32_t {
    /// To a fork server: with a worker's control, output and errors, and its folder as text. A
    /// `value` of 1 asks for `started`.
    /// To the launcher: with a fork server's socket, command and errors. The command is a file of
    /// NUL-terminated strings: the bound on processes, the account, the confinement, the
    /// executable, its folder, argv[2], and then the environment. The account is an id, whether to
    /// hide processes, `closed` and the folders, if any, and an empty string. The confinement is
    /// ConfinementWords, where `value` is 1, with an empty string between its lists, and one more.
    start = 1,
    kill = 2,
    ready = 3,        ///< The loader has done its work.
    not_started = 4,  ///< `value` is an errno.
    exited = 5,       ///< `value` is a status as from wait().
    started = 6,      ///< From the worker. receive_packet() sets `value` to its process id.
    /// To the launcher: with Confinement::listed_files, for the `start` that follows.
    listed_files = 7,
  };
  Kind kind{};
  std::int32_t value = 0;
  std::uint64_t id = 0;
};

using PacketFds = std::array<net::Fd, 3>;

struct ReceivedPacket {
  Packet packet;
  PacketFds fds;                      ///< Close-on-exec. The last is empty where any was lost.
  std::array<char, PATH_MAX> text{};  ///< NUL-terminated.
};

enum class Arrival { packet, none_yet, closed };

/// Gives 0 or an errno. Waits only where `socket` is a blocking one.
int send_packet(int socket, Packet packet, std::string_view text = {},
                std::span<const net::Fd> fds = {});
/// Never waits.
[[nodiscard]] Arrival receive_packet(int socket, ReceivedPacket& received);

}  // namespace tuned::runtime
