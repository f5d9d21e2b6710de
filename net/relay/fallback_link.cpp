#include "net/relay/fallback_link.hpp"

#include <map>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "net/loop_link.hpp"
#include "net/relay/cut_watch.hpp"
#include "net/relay/relayed_link.hpp"
#include "net/tcp/tcp_dialler.hpp"

namespace tuned::net {
namespace {

/// A firewall that drops packets gives no other sign. Giving up too early only costs a detour.
constexpr std::chrono::milliseconds patience_with_a_host{1'000};
constexpr std::chrono::minutes time_to_avoid_a_host{1};

class SilentHosts {
 public:
  static SilentHosts& get() {
    static auto* const hosts = new SilentHosts();  // Other threads may dial during exit.
    return *hosts;
  }

  void add(const std::string& address) {
    const std::lock_guard lock(mutex_);
    until_[host_of(address)] = Loop::Clock::now() + time_to_avoid_a_host;
  }

  [[nodiscard]] bool has(const std::string& address) {
    const std::lock_guard lock(mutex_);
    const auto host = until_.find(host_of(address));
    return host != until_.end() && Loop::Clock::now() < host->second;
  }

 private:
  static std::string host_of(const std::string& address) {
    return address.substr(0, address.rfind(':'));
  }

  std::mutex mutex_;
  std::map<std::string, Loop::Clock::time_point> until_;
};

class FallbackLink final : public LoopLink {
 public:
  FallbackLink(Loop& loop, Endpoint endpoint, KeyPair self)
      : LoopLink(loop), endpoint_(std::move(endpoint)), self_(std::move(self)) {}

  void connect(DialOptions options) {
    const std::lock_guard lock(mutex_);
    if (endpoint_.address.empty() || SilentHosts::get().has(endpoint_.address)) return use_relay();
    options.patience = std::min(options.patience, patience_with_a_host);
    const std::weak_ptr weak = shared<FallbackLink>();
    watch_ = std::make_shared<CutWatch>(loop(), endpoint_, self_, [weak] {
      if (const auto self = weak.lock()) self->on_cut();
    });
    try {
      inner_ = dial_tcp(loop(), endpoint_, self_, options, [weak](int socket) {
        const auto self = weak.lock();
        if (!self) return;
        self->on_met();
        self->watch_->start(socket);
      });
    } catch (const std::exception& error) {
      direct_failure_ = CloseReason{error.what()};
      use_relay();
    }
  }

  void send(std::string_view bytes, Flush flush) override {
    const std::lock_guard lock(mutex_);
    if (is_closed()) return;
    if (stage_ == Stage::dialling) unconfirmed_.emplace_back(bytes);
    inner_->send(bytes, flush);
  }

  void send_with_fd(std::string_view /*bytes*/, int /*fd*/) override {
    throw std::logic_error("a file descriptor cannot travel over TCP");
  }

  bool drain(std::chrono::milliseconds limit) override { return inner()->drain(limit); }
  [[nodiscard]] bool is_local() const override { return false; }

 private:
  enum class Stage { dialling, awaiting_relay, connected };

  std::shared_ptr<Link> inner() {
    const std::lock_guard lock(mutex_);
    return inner_;
  }

  /// With the mutex held.
  void use_relay() {
    stage_ = Stage::awaiting_relay;
    inner_ = place_call(loop(), *endpoint_.relay, self_, endpoint_.public_key);
    for (const std::string& frame : std::exchange(unconfirmed_, {})) {
      inner_->send(frame, Flush::now);
    }
  }

  void on_met() {
    const std::lock_guard lock(mutex_);
    stage_ = Stage::connected;
    unconfirmed_ = {};
  }

  void on_cut() {
    SilentHosts::get().add(endpoint_.address);
    end({"the link to " + endpoint_.address + " is cut, though both hosts reach the head",
         CloseReason::Kind::cut});
  }

  void begin_receiving() override {
    const auto self = shared<FallbackLink>();
    inner()->start({.on_frame = [self](Frame frame) { self->on_frame(std::move(frame)); },
                    .on_close = [self](const CloseReason& reason) { self->on_close(reason); }});
  }

  void on_frame(Frame frame) {
    if (stage_ != Stage::awaiting_relay) return deliver(std::move(frame));
    on_met();  // The relay's first frame only says that the listener is there.
  }

  void on_close(const CloseReason& reason) {
    if (stage_ == Stage::connected) return end(reason);
    if (reason.kind == CloseReason::Kind::over_limit) return end(reason);
    if (stage_ == Stage::awaiting_relay) {
      if (reason.suggests_refused_key() ||
          (direct_failure_ && direct_failure_->suggests_refused_key())) {
        return end(CloseReason::from_wire(key_refused));
      }
      return end({direct_failure_ ? direct_failure_->text + "; nor can the relay reach it"
                                  : "the relay cannot reach it"});
    }
    // Only a slow failure marks the host: a quick refusal may mean that one process has ended.
    if (Loop::Clock::now() - began_ >= patience_with_a_host / 2) {
      SilentHosts::get().add(endpoint_.address);
    }
    direct_failure_ = reason;
    {
      const std::lock_guard lock(mutex_);
      if (is_closed()) return;
      use_relay();
    }
    begin_receiving();
  }

  void shut() override {
    if (watch_) watch_->stop();
    inner()->close();
  }

  const Endpoint endpoint_;
  const KeyPair self_;
  const Loop::Clock::time_point began_ = Loop::Clock::now();
  std::optional<CloseReason> direct_failure_;
  std::shared_ptr<CutWatch> watch_;
  std::mutex mutex_;  // Guards the rest, which only the loop's thread changes once it is dialled.
  Stage stage_ = Stage::dialling;
  std::shared_ptr<Link> inner_;
  std::vector<std::string> unconfirmed_;  ///< What to send again where the direct link fails.
};

}  // namespace

std::shared_ptr<Link> dial_or_relay(Loop& loop, const Endpoint& endpoint, const KeyPair& self,
                                    const DialOptions& options) {
  auto link = std::make_shared<FallbackLink>(loop, endpoint, self);
  link->connect(options);
  return link;
}

}  // namespace tuned::net
