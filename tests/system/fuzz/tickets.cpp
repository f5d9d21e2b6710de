#include <optional>

#include "runtime/auth/ticket.hpp"
#include "tests/system/fuzz/target.hpp"

namespace tuned::fuzz {
namespace {

using runtime::Ticket;

/// The ticket as tuned would write it, or nothing where it is refused.
std::optional<std::string> rewritten(std::string_view text) {
  try {
    const Ticket ticket = Ticket::parse(text, "the file");
    require(ticket.head.public_key.size() == net::key_bytes &&
                ticket.keys.secret_key.size() == net::key_bytes,
            "a ticket has whole keys");
    return ticket.text();
  } catch (const Error& error) {
    const std::string message = error.what();
    require(error.code() == ErrorCode::invalid_argument, "a bad ticket is an invalid argument");
    require(message.starts_with("the file is "), "the error names the file");
    for (std::size_t at = 0; at < message.size(); ++at) {
      require(std::min(message.find_first_not_of("0123456789abcdef", at), message.size()) < at + 16,
              "the error quotes no part of a key");
    }
    return std::nullopt;
  }
}

void check(std::string_view input) {
  const std::optional<std::string> text = rewritten(input);
  if (text) require(rewritten(*text) == text, "a ticket reads back as it was written");
  if (input.starts_with("\xEF\xBB\xBF")) return;
  require(rewritten(with_crlf(input)) == text, "a ticket survives Windows");
}

}  // namespace

Target tickets() {
  const std::string keys =
      "head-key " + std::string(64, 'a') + "\nsecret-key " + std::string(64, '7') + '\n';
  return {"tickets",
          check,
          {"# Private.\ntuned-ticket 1\nholder ada\naddress 10.0.0.5:7000\n" + keys,
           "tuned-ticket 1 address [fe80::1%eth0]:1 " + keys, "tuned-ticket 2\n" + keys,
           "tuned-ticket " + std::string(64, '7')}};
}

}  // namespace tuned::fuzz
