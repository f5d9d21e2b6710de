#include "net/tcp/tcp_link.hpp"

#include <algorithm>
#include <array>
#include <thread>

#include "net/link_limits.hpp"
#include "net/wire.hpp"

namespace tuned::net {
namespace {

using namespace std::chrono_literals;

/// ZeroMQ writes in batches of this size, and starts one only when the last is in the kernel.
constexpr std::size_t batch_bytes = 8192;
/// About what a queued message takes besides its bytes, so that many small ones count too.
constexpr std::size_t message_overhead_bytes = 192;
constexpr std::chrono::microseconds first_nap = 50us;
constexpr std::chrono::microseconds longest_nap = 5ms;

/// A message's buffer. When ZeroMQ frees it, its size is added to `taken_bytes`.
struct Batch {
  std::string bytes;
  std::shared_ptr<std::atomic<std::uint64_t>> taken_bytes;

  static void free(void* /*data*/, void* hint) {
    const std::unique_ptr<Batch> batch(static_cast<Batch*>(hint));
    *batch->taken_bytes += batch->bytes.size() + message_overhead_bytes;
  }
};

}  // namespace

TcpLink::TcpLink(Loop& loop, std::shared_ptr<TcpSocket> socket, std::string peer)
    : LoopLink(loop),
      socket_(std::move(socket)),
      peer_(std::move(peer)),
      taken_bytes_(std::make_shared<std::atomic<std::uint64_t>>(0)) {}

TcpLink::~TcpLink() { say_bye(reason::peer_closed); }

void TcpLink::send(std::string_view bytes, Flush flush) {
  std::unique_lock lock(mutex_);
  if (said_bye_) return;
  if (!is_too_long(bytes.size()) && sent_bytes_ - *taken_bytes_ <= max_backlog()) {
    if (flush == Flush::soon && bytes.size() < batch_bytes) return gather(bytes);
    return write(Kind::frame, bytes, flush);
  }
  lock.unlock();
  break_off(is_too_long(bytes.size()) ? reason::frame_too_long(bytes.size())
                                      : reason::backlog_over(max_backlog()));
}

std::size_t TcpLink::buffered_bytes() {
  const std::lock_guard lock(mutex_);
  return sent_bytes_ - *taken_bytes_;
}

void TcpLink::send_with_fd(std::string_view /*bytes*/, int /*fd*/) {
  break_off("a file descriptor cannot travel over TCP");
}

/// Batches small frames, since CURVE costs about the same for one small frame as for many.
void TcpLink::gather(std::string_view frame) {
  if (gathered_.size() + frame.size() > batch_bytes) write_gathered();
  gathered_.append(word_text(static_cast<std::uint32_t>(frame.size()))).append(frame);
  if (std::exchange(is_write_posted_, true)) return;
  loop().post([self = shared<TcpLink>()] {
    const std::lock_guard lock(self->mutex_);
    self->is_write_posted_ = false;
    self->write_gathered();
  });
}

void TcpLink::write_gathered() {
  if (!gathered_.empty()) hand_over(Kind::frames, gathered_, Flush::soon);
  gathered_.clear();
}

void TcpLink::write(Kind kind, std::string_view body, Flush flush) {
  write_gathered();
  hand_over(kind, body, flush);
}

void TcpLink::hand_over(Kind kind, std::string_view body, Flush flush) {
  auto batch = std::make_unique<Batch>(Batch{.taken_bytes = taken_bytes_});
  batch->bytes.reserve(1 + body.size());
  batch->bytes.append(1, static_cast<char>(kind)).append(body);
  zmq::message_t message(batch->bytes.data(), batch->bytes.size(), &Batch::free, batch.get());
  sent_bytes_ += batch.release()->bytes.size() + message_overhead_bytes;
  socket_->send(peer_, std::move(message), flush);
}

/// Sends filler, since ZeroMQ never tells when a message is written, and drops its last batch at
/// close. Once it takes a message that follows a whole batch of filler, all before is written.
void TcpLink::push_out() {
  if (pushed_bytes_ == sent_bytes_ && gathered_.empty()) return;
  static constexpr std::array<char, batch_bytes> filler{};
  write(Kind::filler, {filler.data(), filler.size()}, Flush::now);
  write(Kind::filler, {}, Flush::now);
  pushed_bytes_ = sent_bytes_;
}

bool TcpLink::drain(std::chrono::milliseconds limit) {
  const auto start = Loop::Clock::now();
  std::unique_lock lock(mutex_);
  push_out();
  const std::uint64_t goal = sent_bytes_;
  lock.unlock();
  for (auto nap = first_nap; *taken_bytes_ < goal && !peer_gone_;
       nap = std::min(2 * nap, longest_nap)) {
    if (std::chrono::floor<std::chrono::milliseconds>(Loop::Clock::now() - start) >= limit) {
      return false;
    }
    std::this_thread::sleep_for(nap);
  }
  return true;
}

void TcpLink::say_bye(std::string_view why) {
  if (std::exchange(said_bye_, true)) return;
  write(Kind::bye, why, Flush::now);
  if (!peer_gone_) push_out();
  socket_->release(peer_);
}

void TcpLink::shut() {
  const std::lock_guard lock(mutex_);
  say_bye(reason::peer_closed);
}

void TcpLink::break_off(const std::string& why) {
  const std::lock_guard lock(mutex_);
  if (said_bye_) return;
  broken_off_ = why;
  loop().post([self = shared<TcpLink>(), why] { self->on_end({why}); });
  say_bye(why);
}

void TcpLink::begin_receiving() {
  if (!early_.empty() || ending_) loop().post([self = shared<TcpLink>()] { self->catch_up(); });
}

void TcpLink::on_frame(zmq::message_t message) {
  if (is_closed() || ending_) return;
  if (is_receiving() && early_.empty()) return deliver_all(message);
  early_bytes_ += message.size() + message_overhead_bytes;
  early_.push_back(std::move(message));
  if (early_bytes_ > max_backlog()) break_off(reason::backlog_over(max_backlog()));
}

void TcpLink::on_end(CloseReason why) {
  peer_gone_ = true;
  // The peer's answer to a break may overtake the task that tells its reason.
  if (const std::lock_guard lock(mutex_); !broken_off_.empty()) why = {broken_off_};
  if (!ending_) ending_ = std::move(why);
  shut();
  if (is_receiving()) catch_up();
}

void TcpLink::catch_up() {
  for (const zmq::message_t& message : std::exchange(early_, {})) deliver_all(message);
  if (ending_) end(*ending_);
}

void TcpLink::deliver_all(const zmq::message_t& message) {
  const std::string_view bytes = message.to_string_view();
  if (Kind{bytes.front()} == Kind::frame) return deliver({.bytes = bytes.substr(1)});
  for_each_counted(bytes.substr(1), [this](std::string_view frame) { deliver({.bytes = frame}); });
}

}  // namespace tuned::net
