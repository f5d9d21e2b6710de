// Usage: tuned_raw serve|dial HOST:PORT
// ZeroMQ with CURVE and nothing else. `dial` prints the first three figures of tuned_calls.
#include <array>
#include <iostream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <zmq.hpp>

#include "benchmarks/floor/traffic.hpp"
#include "benchmarks/timing.hpp"

namespace tuned::benchmarks {
namespace {

constexpr std::size_t chunk_bytes = 1'000'000;
/// No secret: it guards nothing, and only has to be the same on both sides.
constexpr const char* secret_key = "0123456789012345678901234567890123456789";

zmq::socket_t make_socket(zmq::context_t& context, zmq::socket_type type) {
  zmq::socket_t socket(context, type);
  socket.set(zmq::sockopt::sndhwm, 0);
  socket.set(zmq::sockopt::rcvhwm, 0);
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::curve_secretkey, secret_key);
  return socket;
}

/// Echoes calls, and drops chunks.
[[noreturn]] void serve(const std::string& address) {
  zmq::context_t context;
  zmq::socket_t socket = make_socket(context, zmq::socket_type::router);
  socket.set(zmq::sockopt::curve_server, true);
  socket.bind(address);
  std::cout << "listening" << std::endl;
  for (zmq::message_t peer, body;;) {
    if (!socket.recv(peer) || !socket.recv(body) || body.size() == chunk_bytes) continue;
    socket.send(peer, zmq::send_flags::sndmore);
    socket.send(body, zmq::send_flags::none);
  }
}

void dial(const std::string& address) {
  std::array<char, 41> public_key{};
  zmq_curve_public(public_key.data(), secret_key);
  zmq::context_t context;
  zmq::socket_t socket = make_socket(context, zmq::socket_type::dealer);
  socket.set(zmq::sockopt::curve_publickey, public_key.data());
  socket.set(zmq::sockopt::curve_serverkey, public_key.data());
  socket.connect(address);

  const std::string call(call_bytes, 'x');
  const auto exchange = [&](std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) socket.send(zmq::buffer(call), zmq::send_flags::none);
    zmq::message_t answer;
    for (std::size_t i = 0; i < count; ++i) std::ignore = socket.recv(answer);
  };
  const std::string bulk(bulk_bytes, 'x');
  const auto send_bulk = [&] {
    for (std::size_t at = 0; at < bulk.size(); at += chunk_bytes) {
      socket.send(zmq::const_buffer(bulk.data() + at, chunk_bytes), zmq::send_flags::none);
    }
    exchange(1);
  };
  std::cout << rate([&] { exchange(1); }) << ' '
            << rate([&] { exchange(calls_in_flight); }, calls_in_flight) << ' '
            << rate(send_bulk, bulk_bytes / 1e9) << '\n';
}

}  // namespace
}  // namespace tuned::benchmarks

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("expected serve|dial HOST:PORT");
  const std::string address = std::string("tcp://") + argv[2];
  if (std::string(argv[1]) == "serve") tuned::benchmarks::serve(address);
  tuned::benchmarks::dial(address);
} catch (const std::exception& error) {
  std::cerr << "tuned_raw: " << error.what() << '\n';
  return 1;
}
