#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <tuned/error.hpp>

#include "net/link.hpp"

namespace tuned::runtime {

/// All that its holder needs to reach a head, and to prove who they are.
struct Ticket {
  static constexpr int format = 1;

  std::string holder;  ///< A user's name, or "node". Only a label: the head goes by the key.
  net::Endpoint head;
  net::KeyPair keys;

  [[nodiscard]] std::string text() const;
  /// `source` names the file in errors, which never quote a key. Throws `invalid_argument`.
  [[nodiscard]] static Ticket parse(std::string_view text, const std::string& source);
  /// `-` is standard input. Throws `not_found`, `permission_denied` or `invalid_argument`.
  [[nodiscard]] static Ticket read(const std::filesystem::path& path);
  /// Whole or not at all, and readable by its owner alone. Throws Error.
  void write(const std::filesystem::path& path) const;
};

/// Why the link to the head at `address` ended, as an error for a user.
[[nodiscard]] Error head_failure(const std::string& address, const net::CloseReason& reason,
                                 bool was_connected);

/// For net::Endpoint::relay. Null for the head of a private cluster, where all is on one host.
[[nodiscard]] std::shared_ptr<const net::Endpoint> relay_at(const net::Endpoint& head);

/// Replaces `path` in one step with a file that only its owner can read. Throws Error.
void write_secret_file(const std::filesystem::path& path, std::string_view text);

}  // namespace tuned::runtime
