#include "net/local/hello.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "net/sodium.hpp"
#include "net/system_limits.hpp"
#include "net/wire.hpp"

namespace tuned::net {
namespace {

constexpr int max_local_diallers = 65535;  // The kernel lowers it to net.core.somaxconn.
constexpr std::size_t max_socket_name_bytes = sizeof(sockaddr_un::sun_path) - 1;
constexpr std::size_t salt_at = word_bytes + key_bytes;
constexpr std::size_t proof_at = salt_at + crypto_box_NONCEBYTES;
static_assert(hello_bytes == proof_at + crypto_box_MACBYTES);

/// The proof is an empty box. Its nonce depends on the socket's name, so that it is of no use at
/// another listener with the same key.
std::string nonce_for(std::string_view salt, std::string_view local_name) {
  std::string nonce(crypto_box_NONCEBYTES, '\0');
  crypto_generichash(bytes_out(nonce), nonce.size(), bytes_in(local_name), local_name.size(),
                     bytes_in(salt), salt.size());
  return nonce;
}

Fd make_socket() {
  Fd made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!made) throw system_failure(errno, "cannot open a Unix socket");
  return made;
}

/// Calls bind or connect with an abstract address.
bool attach(int (*call)(int, const sockaddr*, socklen_t), const Fd& socket,
            const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::ranges::copy(name, &address.sun_path[1]);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0;
}

/// The pidfd's inode, as a name suffix. From Linux 6.9 on it is unique, across namespaces too.
std::string mark_of(const Fd& process) {
  struct stat status {};
  return fstat(process.get(), &status) == 0 ? '#' + std::to_string(status.st_ino) : "";
}

/// Whether the listener made `name`: anyone can reuse a name, and confined users share one uid.
bool is_from_its_maker(const Fd& socket, const std::string& name) {
  constexpr int peer_pidfd = 77;
  if (name.find('#') == std::string::npos) return true;
  int process = -1;
  socklen_t size = sizeof process;
  if (getsockopt(socket.get(), SOL_SOCKET, peer_pidfd, &process, &size) == 0) {
    return name.substr(name.find('#')) == mark_of(Fd(process));
  }
  if (errno != EMFILE && errno != ENFILE) return errno == ENOPROTOOPT;
  throw system_failure(errno, "cannot open a Unix socket");
}

}  // namespace

std::string new_local_name() {
  constexpr long pidfd_open = 434;
  return "tuned-" + random_id() + mark_of(Fd(static_cast<int>(syscall(pidfd_open, getpid(), 0))));
}

std::string make_hello(const Endpoint& listener, const KeyPair& self, std::uint32_t version) {
  const std::string salt = random_bytes(crypto_box_NONCEBYTES);
  std::string proof(crypto_box_MACBYTES, '\0');
  if (crypto_box_easy(bytes_out(proof), bytes_in(""), 0,
                      bytes_in(nonce_for(salt, listener.local_name)), bytes_in(listener.public_key),
                      bytes_in(self.secret_key)) != 0) {
    throw std::runtime_error(std::string(key_refused));
  }
  return word_text(version) + self.public_key + salt + proof;
}

std::optional<Key> check_hello(std::string_view hello, const std::string& local_name,
                               const KeyPair& self) {
  if (hello.size() != hello_bytes) return std::nullopt;
  Key key(hello.substr(word_bytes, key_bytes));
  const std::string nonce = nonce_for(hello.substr(salt_at, crypto_box_NONCEBYTES), local_name);
  unsigned char nothing = 0;
  if (crypto_box_open_easy(&nothing, bytes_in(hello.substr(proof_at)), crypto_box_MACBYTES,
                           bytes_in(nonce), bytes_in(key), bytes_in(self.secret_key)) != 0) {
    return std::nullopt;
  }
  return key;
}

Fd connect_local(const Endpoint& endpoint) {
  if (endpoint.local_name.empty() || endpoint.local_name.size() > max_socket_name_bytes) return {};
  Fd socket = make_socket();
  ucred listener{};
  socklen_t size = sizeof listener;
  if (!attach(&connect, socket, endpoint.local_name) ||
      getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &listener, &size) != 0 ||
      listener.uid != endpoint.uid || !is_from_its_maker(socket, endpoint.local_name)) {
    return {};
  }
  return socket;
}

Fd listen_local(const std::string& name) {
  Fd socket = make_socket();
  if (!attach(&bind, socket, name) || listen(socket.get(), max_local_diallers) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot listen on a Unix socket");
  }
  return socket;
}

}  // namespace tuned::net
