#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>

#include "net/link.hpp"
#include "net/relay/cut_detector.hpp"

namespace tuned::net {

/// Sets the node timeout, for new links, of the cluster whose relay has this key. 0 means the
/// default. Both functions are for any thread.
void set_node_timeout(const Key& relay, std::chrono::seconds timeout);
[[nodiscard]] std::chrono::seconds node_timeout(const Key& relay);

/// Samples one direct link for a CutDetector, and probes the listener's host through the relay when
/// the link falls silent. For the loop's thread.
class CutWatch : public std::enable_shared_from_this<CutWatch> {
 public:
  /// `endpoint` must have a relay.
  CutWatch(Loop& loop, const Endpoint& endpoint, KeyPair self, std::function<void()> on_cut);
  CutWatch(const CutWatch&) = delete;
  CutWatch& operator=(const CutWatch&) = delete;
  ~CutWatch() { hang_up(); }

  /// It only borrows `socket`.
  void start(int socket);
  /// For any thread.
  void stop() { is_stopped_ = true; }

 private:
  void schedule();
  void sample();
  void call_witness();
  void hang_up();

  Loop& loop_;
  std::shared_ptr<const Endpoint> relay_;
  Key witness_;
  KeyPair self_;
  std::function<void()> on_cut_;
  CutDetector detector_;
  int socket_ = -1;
  std::shared_ptr<Link> call_;
  std::atomic<bool> is_stopped_ = false;
};

}  // namespace tuned::net
