#include "net/relay/cut_watch.hpp"

#include <map>
#include <mutex>
#include <utility>

#include "net/relay/relayed_link.hpp"

namespace tuned::net {
namespace {

constexpr std::chrono::seconds usual_node_timeout{30};

struct NodeTimeouts {
  static NodeTimeouts& get() {
    static auto* const timeouts = new NodeTimeouts();  // Other threads may dial during exit.
    return *timeouts;
  }

  std::mutex mutex;
  std::map<Key, std::chrono::seconds> by_relay;
};

}  // namespace

void set_node_timeout(const Key& relay, std::chrono::seconds timeout) {
  NodeTimeouts& timeouts = NodeTimeouts::get();
  const std::lock_guard lock(timeouts.mutex);
  timeouts.by_relay[relay] = timeout.count() > 0 ? timeout : usual_node_timeout;
}

std::chrono::seconds node_timeout(const Key& relay) {
  NodeTimeouts& timeouts = NodeTimeouts::get();
  const std::lock_guard lock(timeouts.mutex);
  const auto found = timeouts.by_relay.find(relay);
  return found == timeouts.by_relay.end() ? usual_node_timeout : found->second;
}

CutWatch::CutWatch(Loop& loop, const Endpoint& endpoint, KeyPair self, std::function<void()> on_cut)
    : loop_(loop),
      relay_(endpoint.relay),
      witness_(endpoint.witness.empty() ? endpoint.public_key : endpoint.witness),
      self_(std::move(self)),
      on_cut_(std::move(on_cut)),
      detector_(node_timeout(relay_->public_key)) {}

void CutWatch::start(int socket) {
  socket_ = socket;
  enable_keepalive(socket_);
  schedule();
}

void CutWatch::schedule() {
  loop_.after(detector_.period(), [weak = weak_from_this()] {
    if (const std::shared_ptr<CutWatch> self = weak.lock()) self->sample();
  });
}

void CutWatch::sample() {
  using State = CutDetector::State;
  const std::optional<TcpActivity> activity = is_stopped_ ? std::nullopt : read_activity(socket_);
  if (!activity) return hang_up();
  const State state = detector_.on_sample(*activity);
  if (state != State::in_doubt) {
    hang_up();
  } else if (!call_) {
    call_witness();
  }
  if (state != State::cut) return schedule();
  discard_on_close(socket_);
  on_cut_();
}

void CutWatch::call_witness() {
  const auto on_frame = [weak = weak_from_this()](Frame /*frame*/) {
    if (const std::shared_ptr<CutWatch> self = weak.lock()) self->detector_.on_relay_answered();
  };
  const auto on_close = [weak = weak_from_this()](const CloseReason& /*reason*/) {
    if (const std::shared_ptr<CutWatch> self = weak.lock()) self->call_.reset();
  };
  try {
    call_ = place_call(loop_, *relay_, self_, witness_);
  } catch (const std::exception&) {
    return;  // No thread or descriptor is left. The next sample tries again.
  }
  call_->start({.on_frame = on_frame, .on_close = on_close});
}

void CutWatch::hang_up() {
  if (call_) std::exchange(call_, {})->close();
}

}  // namespace tuned::net
