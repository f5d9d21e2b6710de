#include "runtime/auth/ticket.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <sstream>
#include <system_error>

#include "net/address.hpp"
#include "runtime/base/files/file_io.hpp"

namespace tuned::runtime {
namespace {

constexpr std::size_t max_ticket_bytes = 4096;
constexpr std::string_view where_to_find =
    "`tuned head --state DIR` writes admin.ticket and node.ticket in DIR.";

std::string errno_text() { return std::generic_category().message(errno); }

// A ticket is words in pairs, so it survives whatever mail and editors do to white space.
std::map<std::string, std::string> read_fields(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::map<std::string, std::string> fields;
  std::string plain(text);
  std::ranges::replace(plain, '\r', '\n');
  std::istringstream lines(plain);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line.substr(0, line.find('#')));
    for (std::string name, value; words >> name >> value;) fields[name] = value;
  }
  return fields;
}

}  // namespace

std::string Ticket::text() const {
  return fmt::format(
      "# Whoever has this file can use the cluster. Keep it private.\n"
      "tuned-ticket {}\nholder {}\naddress {}\nhead-key {}\nsecret-key {}\n",
      format, holder, head.address, net::to_hex(head.public_key), net::to_hex(keys.secret_key));
}

Ticket Ticket::parse(std::string_view text, const std::string& source) {
  auto fields = read_fields(text);
  const auto refuse = [&source](const std::string& problem) {
    return Error(ErrorCode::invalid_argument, fmt::format("{} {}", source, problem));
  };
  const std::string& version = fields["tuned-ticket"];
  if (version.empty()) throw refuse(fmt::format("is not a ticket. {}", where_to_find));
  const auto damaged = [&refuse](std::string_view field) {
    return refuse(fmt::format("is a damaged ticket: its {} cannot be read. Copy it again.", field));
  };
  // Only a number is quoted: where a word is missing, a key may stand in this place.
  int number = 0;
  const auto [end, error] =
      std::from_chars(version.data(), version.data() + version.size(), number);
  if (error != std::errc() || end != version.data() + version.size() || number < 1) {
    throw damaged("format");
  }
  if (number > format) {
    throw refuse(fmt::format(
        "is a ticket of format {}, and this tuned reads up to format {}. Use the head's version of "
        "tuned, or a newer one.",
        number, format));
  }
  const auto key = [&](const std::string& field) {
    const auto bytes = net::from_hex(fields[field]);
    if (!bytes || bytes->size() != net::key_bytes) throw damaged(field);
    return *bytes;
  };
  // Member by member: GCC 12 destroys a nested aggregate twice when a later initializer throws.
  Ticket ticket{.holder = fields["holder"]};
  ticket.head.public_key = key("head-key");
  ticket.keys = net::KeyPair::from_secret(key("secret-key"));
  try {
    ticket.head.address = net::Address::parse(fields["address"]).text();
  } catch (const std::invalid_argument&) {
    throw damaged("address");
  }
  return ticket;
}

Ticket Ticket::read(const std::filesystem::path& path) {
  if (path.native().find("secret-key ") != std::string::npos) {  // Other errors quote the path.
    throw Error(
        ErrorCode::invalid_argument,
        "a ticket's text was given in place of its path. Save it in a file, and name that.");
  }
  const net::Fd file(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                 : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(max_ticket_bytes, '\0');
  std::size_t size = 0;
  for (ssize_t got = 1; got > 0 && size < text.size(); size += static_cast<std::size_t>(got)) {
    got = file ? ::read(file.get(), &text[size], text.size() - size) : -1;
    if (got >= 0) continue;
    const ErrorCode code = errno == ENOENT   ? ErrorCode::not_found
                           : errno == EACCES ? ErrorCode::permission_denied
                                             : ErrorCode::invalid_argument;
    throw Error(code, fmt::format("cannot read the ticket {}: {}. {}", path.string(), errno_text(),
                                  where_to_find));
  }
  text.resize(size);
  return parse(text, path.string());
}

void Ticket::write(const std::filesystem::path& path) const { write_secret_file(path, text()); }

Error head_failure(const std::string& address, const net::CloseReason& reason, bool was_connected) {
  if (reason.suggests_refused_key()) {
    return {
        ErrorCode::permission_denied,
        fmt::format("the head at {} does not accept this ticket. Its user may have been removed, "
                    "or it may be another cluster's. Ask the cluster's admin for a new one.",
                    address)};
  }
  const std::string where = address.empty() ? "" : " at " + address;
  if (was_connected) {
    return {ErrorCode::unavailable,
            fmt::format("the link to the head{} was lost: {}.", where, reason.text)};
  }
  return {ErrorCode::unavailable,
          fmt::format("cannot reach the head{}: {}. Check that `tuned head` runs there.", where,
                      reason.text)};
}

std::shared_ptr<const net::Endpoint> relay_at(const net::Endpoint& head) {
  return head.address.empty() ? nullptr : std::make_shared<const net::Endpoint>(head);
}

void write_secret_file(const std::filesystem::path& path, std::string_view text) {
  const std::string draft = path.string() + ".new";
  ::unlink(draft.c_str());
  const net::Fd file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), text) || ::fsync(file.get()) != 0 ||
      ::rename(draft.c_str(), path.c_str()) != 0) {
    throw Error(ErrorCode::failed,
                fmt::format("cannot write {}: {}.", path.string(), errno_text()));
  }
}

}  // namespace tuned::runtime
