#include "net/tcp/context.hpp"

#include <unistd.h>

#include <array>
#include <iterator>
#include <mutex>
#include <unordered_map>
#include <vector>
#include <zmq_addon.hpp>

#include "net/thread.hpp"

namespace tuned::net {
namespace {

/// Each dialled link takes three sockets, and ZeroMQ's default limit is 1,023.
constexpr int max_sockets = 32768;

/// The parts of a request, as in ZeroMQ's RFC 27.
enum ZapPart : std::size_t {
  version,
  request_id,
  domain,
  address,
  identity,
  mechanism,
  key,
  parts
};

class Shared {
 public:
  Shared() { context_.set(zmq::ctxopt::max_sockets, max_sockets); }

  [[nodiscard]] zmq::context_t& context() { return context_; }
  [[nodiscard]] bool is_inherited() const { return maker_ != getpid(); }

  void add_gate(const std::string& name, std::function<bool(const Key&)> admit) {
    const std::lock_guard lock(mutex_);
    if (!requests_) {
      // Bound before any socket listens: without a handler, CURVE admits every key.
      zmq::socket_t requests(context_, zmq::socket_type::rep);
      requests.bind("inproc://zeromq.zap.01");
      requests_ = std::move(requests);
      start_thread("tuned-gate", [this] { serve(); }).detach();
    }
    gates_.emplace(name, std::move(admit));
  }

  void remove_gate(const std::string& name) {
    const std::lock_guard lock(mutex_);
    gates_.erase(name);
  }

 private:
  [[noreturn]] void serve() {
    while (true) {
      try {
        answer_one();
      } catch (const zmq::error_t&) {
        continue;  // Interrupted, as by a debugger.
      }
    }
  }

  void answer_one() {
    std::vector<zmq::message_t> request;
    if (!zmq::recv_multipart(requests_, std::back_inserter(request))) return;
    request.resize(parts);
    const Key client = request[key].to_string();
    const bool admitted = admits(request[domain].to_string(), client);
    const std::array<std::string, 6> answer{
        "1.0", request[request_id].to_string(), admitted ? "200" : "400", "", to_hex(client), ""};
    for (const std::string& part : answer) {
      requests_.send(zmq::buffer(part),
                     &part == &answer.back() ? zmq::send_flags::none : zmq::send_flags::sndmore);
    }
  }

  bool admits(const std::string& name, const Key& client) {
    const std::lock_guard lock(mutex_);
    const auto gate = gates_.find(name);
    try {
      return gate != gates_.end() && client.size() == key_bytes && gate->second(client);
    } catch (const std::exception&) {
      return false;
    }
  }

  pid_t maker_ = getpid();
  zmq::context_t context_;
  zmq::socket_t requests_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::function<bool(const Key&)>> gates_;
};

Shared& shared() {
  static std::mutex mutex;
  static Shared* current = nullptr;
  const std::lock_guard lock(mutex);
  // A context does not survive fork. Old and new are leaked, for threads that run during exit.
  if (current == nullptr || current->is_inherited()) current = std::make_unique<Shared>().release();
  return *current;
}

}  // namespace

zmq::context_t& zmq_context() { return shared().context(); }

ZapAuthenticator::ZapAuthenticator(std::function<bool(const Key&)> admit) {
  shared().add_gate(domain_, std::move(admit));
}

ZapAuthenticator::~ZapAuthenticator() { shared().remove_gate(domain_); }

}  // namespace tuned::net
