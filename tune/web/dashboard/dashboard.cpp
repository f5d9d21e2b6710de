#include "tune/web/dashboard/dashboard.hpp"

#include <fmt/format.h>
#include <httplib.h>
#include <sodium.h>

#include <cstdlib>
#include <deque>

#include "net/address.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/log_reader.hpp"
#include "runtime/extension/services.hpp"
#include "tune/web/page.hpp"

namespace tuned::embedded {
std::string_view dashboard_script();
}  // namespace tuned::embedded

namespace tuned::cli {
namespace {

using httplib::Request;
using httplib::Response;
using httplib::Server;

constexpr const char* loopback = "127.0.0.1";
constexpr std::uint64_t tail_bytes = 8192;
constexpr std::size_t max_log_lines = 2000;

enum Status { forbidden = 403, not_found = 404, unavailable = 503 };

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// The head decides what the ticket may see. Here nothing is filtered.
std::string cluster_view(const Cluster& cluster, const Request& /*request*/) {
  Json view{{"nodes", nodes_json(cluster.nodes())},
            {"jobs", jobs_json(cluster, false)},
            {"waits", waits_json(cluster)},
            {"users", nullptr}};
  try {
    view["users"] = users_json(cluster);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::permission_denied) throw;
  }
  return text_of(view);
}

std::string experiment_view(const Cluster& cluster, const Request& request) {
  return runtime::take_snapshot(context_of(cluster), request.get_param_value("id"));
}

std::string logs_view(const Cluster& cluster, const Request& request) {
  std::deque<std::string> lines;
  std::vector<std::string> notes;
  const auto add = [&lines](const std::string& line, bool /*is_error*/) {
    lines.push_back(line);
    if (lines.size() > max_log_lines) lines.pop_front();
  };
  LogReader reader(cluster, request.get_param_value("id"),
                   {add, [&notes](const std::string& note) { notes.push_back(note); }}, tail_bytes);
  reader.read();
  reader.finish();
  return text_of({{"lines", lines}, {"notes", notes}});
}

void refuse(Response& response, Status status, const std::string& why) {
  response.status = status;
  response.set_content(why, "text/plain; charset=utf-8");
}

Server::Handler handler_for(const ListFlags& flags,
                            std::string (*view)(const Cluster&, const Request&)) {
  return [&flags, view](const Request& request, Response& response) {
    try {
      const Cluster cluster = cluster_of(flags);  // Afresh, where the last link was given up.
      response.set_content(view(cluster, request), "application/json");
    } catch (const Error& error) {
      refuse(response, error.code() == ErrorCode::not_found ? not_found : unavailable,
             error.what());
    }
  };
}

/// Requires the token in the URL: a browser would send a cookie to every port of this host.
Server::HandlerWithResponse guard_with(const std::string& token) {
  return [token](const Request& request, Response& response) {
    const std::string given = request.get_param_value("token");
    if (given.size() == token.size() &&
        ::sodium_memcmp(given.data(), token.data(), token.size()) == 0) {
      return Server::HandlerResponse::Unhandled;
    }
    refuse(response, forbidden, "Open the whole address that `tuned dashboard` has printed.\n");
    return Server::HandlerResponse::Handled;
  };
}

int bind(Server& server, int port) {
  // Not the library's SO_REUSEPORT, under which a second dashboard would get half the requests.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  const int bound = port == 0                             ? server.bind_to_any_port(loopback)
                    : server.bind_to_port(loopback, port) ? port
                                                          : -1;
  if (bound > 0) return bound;
  throw Error(ErrorCode::unavailable,
              fmt::format("cannot listen at {}:{}. Give another --port, or none.", loopback, port));
}

}  // namespace

int serve_dashboard(const ListFlags& flags, int port) {
  if (flags.cluster == "-") {
    throw Error(ErrorCode::invalid_argument, "the dashboard needs its ticket in a file.");
  }
  ::setenv("TUNED_HEAD_TIMEOUT", "0", 1);  // No retries: the page shows at once that it is stale.
  static_cast<void>(cluster_of(flags));    // So that a bad ticket is refused here.
  const std::string page = tune::detail::page(
      text_of({{"user", runtime::holder_of(flags.cluster)}}), embedded::dashboard_script());
  const std::string token = net::random_id();
  Server server;
  server.set_default_headers({{"Cache-Control", "no-store"},
                              {"X-Content-Type-Options", "nosniff"},
                              {"X-Frame-Options", "DENY"}});
  server.set_payload_max_length(0);
  server.set_pre_routing_handler(guard_with(token));
  server.Get("/", [&page](const Request& /*request*/, Response& response) {
    response.set_content(page, "text/html; charset=utf-8");
  });
  server.Get("/cluster", handler_for(flags, cluster_view));
  server.Get("/experiment", handler_for(flags, experiment_view));
  server.Get("/logs", handler_for(flags, logs_view));

  const int bound = bind(server, port);
  fmt::print("http://{}:{}/?token={}\n", loopback, bound, token);
  static_cast<void>(std::fflush(stdout));
  fmt::print(stderr, "From another machine, first run: ssh -N -L {0}:{1}:{0} {2}\n", bound,
             loopback, net::host_name());
  return server.listen_after_bind() ? 0 : 1;
}

}  // namespace tuned::cli
