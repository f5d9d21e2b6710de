#include "runtime/process/packet.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace tuned::runtime {
namespace {

struct alignas(cmsghdr) FdBuffer {
  std::array<char, CMSG_SPACE(sizeof(ucred)) + CMSG_SPACE(sizeof(PacketFds))> bytes{};
};

const cmsghdr* find_header(msghdr& message, int type) {
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  while (header != nullptr && header->cmsg_type != type) header = CMSG_NXTHDR(&message, header);
  return header;
}

/// The sender's pid in the receiver's namespace. The receiver must have set SO_PASSCRED.
pid_t sender_of(msghdr& message) {
  ucred sender{};
  if (const cmsghdr* header = find_header(message, SCM_CREDENTIALS)) {
    std::memcpy(&sender, CMSG_DATA(header), sizeof sender);
  }
  return sender.pid;
}

void take_fds(msghdr& message, PacketFds& fds) {
  const cmsghdr* header = find_header(message, SCM_RIGHTS);
  const std::size_t count = header != nullptr ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
  std::size_t index = 0;
  for (auto& fd : fds) {
    int number = -1;
    if (index < count) std::memcpy(&number, CMSG_DATA(header) + index * sizeof(int), sizeof(int));
    fd = net::Fd(number);
    ++index;
  }
}

}  // namespace

int send_packet(int socket, Packet packet, std::string_view text, std::span<const net::Fd> fds) {
  // An iovec serves for reading too, but sendmsg() does not write.
  std::array<iovec, 2> parts{
      {{&packet, sizeof packet}, {const_cast<char*>(text.data()), text.size()}}};
  msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  FdBuffer buffer;
  if (!fds.empty()) {
    message.msg_control = buffer.bytes.data();
    message.msg_controllen = CMSG_SPACE(fds.size() * sizeof(int));
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(fds.size() * sizeof(int));
    for (std::size_t i = 0; i < fds.size(); ++i) {
      const int number = fds[i].get();
      std::memcpy(CMSG_DATA(header) + i * sizeof(int), &number, sizeof(int));
    }
  }
  while (::sendmsg(socket, &message, MSG_NOSIGNAL) < 0) {
    if (errno != EINTR) return errno;
  }
  return 0;
}

Arrival receive_packet(int socket, ReceivedPacket& received) {
  std::array<iovec, 2> parts{
      {{&received.packet, sizeof(Packet)}, {received.text.data(), received.text.size() - 1}}};
  FdBuffer buffer;
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  message.msg_control = buffer.bytes.data();
  message.msg_controllen = buffer.bytes.size();
  ssize_t size = 0;
  // A peer that left packets unread causes one ECONNRESET, and its own packets come after that.
  while ((size = ::recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC)) < 0) {
    if (errno == EAGAIN) return Arrival::none_yet;
    if (errno != EINTR && errno != ECONNRESET) return Arrival::closed;
  }
  take_fds(message, received.fds);
  if (static_cast<std::size_t>(size) < sizeof(Packet)) return Arrival::closed;
  if (received.packet.kind == Packet::Kind::started) received.packet.value = sender_of(message);
  *(received.text.data() + (static_cast<std::size_t>(size) - sizeof(Packet))) = '\0';
  return Arrival::packet;
}

}  // namespace tuned::runtime
