#include "runtime/store/client/channel.hpp"

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <system_error>

#include "runtime/proto/convert.hpp"

namespace tuned::runtime::store {
namespace {

constexpr std::size_t max_idle_channels = 8;
constexpr std::chrono::milliseconds patience_to_tell{100};

/// What Protobuf writes before a field of `size` bytes.
std::string field_header(std::uint32_t number, std::size_t size) {
  using Stream = google::protobuf::io::CodedOutputStream;
  constexpr std::uint32_t length_delimited = 2;
  std::array<std::uint8_t, 16> header{};
  std::uint8_t* const end = Stream::WriteVarint64ToArray(
      size, Stream::WriteTagToArray(number << 3U | length_delimited, header.data()));
  return {header.data(), end};
}

}  // namespace

Channel::Channel(const net::Endpoint& store, const net::KeyPair& keys, std::stop_token stop)
    : place_(store.address.empty() ? "the node's store" : "the store at " + store.address),
      stop_(std::move(stop)),
      // ZeroMQ's own thread answers heartbeats, and the window keeps its queue from filling up.
      link_(net::dial(loop_, store, keys, {.heartbeats = true})) {
  link_->start({.on_frame = [this](net::Frame frame) { on_frame(std::move(frame)); },
                .on_close = [this](const net::CloseReason& reason) { ending_ = reason; }});
}

void Channel::on_frame(net::Frame frame) {
  Reply& reply = replies_.emplace_back(Reply{.fd = std::move(frame.fd)});
  if (!parse(frame.bytes, reply.answer)) {
    *reply.answer.mutable_failure() =
        failure(ErrorCode::unavailable, place_ + " gave an answer that cannot be read");
  }
}

void Channel::tell(const proto::StoreRequest& request) {
  send(*link_, request);
  // Flush a local link now: its loop does not run until the next request. ZeroMQ needs no loop.
  if (is_local()) link_->drain(patience_to_tell);
}

void Channel::ask(const proto::StoreRequest& request, int fd) {
  ++unanswered_;
  if (request.has_upload()) is_uploading_ = !request.upload().by_fd();
  if (fd >= 0) {
    link_->send_with_fd(request.SerializeAsString(), fd);
  } else {
    send(*link_, request);
  }
}

void Channel::check_wanted() const {
  if (!stop_.stop_requested() && !interrupt_.stop_requested()) return;
  throw Error(ErrorCode::cancelled, "the exchange with " + place_ + " was cancelled");
}

Channel::Reply Channel::await() {
  const auto wake = [this] { loop_.post([] {}); };
  const std::stop_callback on_stop(stop_, wake);
  const std::stop_callback on_interrupt(interrupt_, wake);
  for (check_wanted(); replies_.empty() && !ending_; check_wanted()) loop_.run_once();
  if (replies_.empty()) {
    const net::CloseReason reason = ending_.value_or(net::CloseReason());
    const ErrorCode code = reason.kind == net::CloseReason::Kind::over_limit
                               ? ErrorCode::limit_exceeded
                           : reason.suggests_refused_key() ? ErrorCode::permission_denied
                                                           : ErrorCode::unavailable;
    throw Error(code, "cannot reach " + place_ + ": " + reason.text);
  }
  Reply reply = std::move(replies_.front());
  replies_.pop_front();
  --unanswered_;
  if (reply.answer.has_failure()) throw from_proto(reply.answer.failure());
  return reply;
}

void Channel::settle(std::size_t count) {
  while (unanswered_ > count) await();
}

void Channel::send_chunk(std::string_view data, bool is_last, const std::string& hash) {
  // Protobuf merges messages that follow each other. So the data is a message of its own, written
  // by hand, which spares a copy and two large allocations.
  proto::StoreRequest rest;
  rest.mutable_chunk()->set_last(is_last);
  rest.mutable_chunk()->set_hash(hash);
  const std::string inner = field_header(proto::StoreChunk::kDataFieldNumber, data.size());
  chunk_frame_.clear();
  chunk_frame_ += field_header(proto::StoreRequest::kChunkFieldNumber, inner.size() + data.size());
  chunk_frame_.append(inner).append(data).append(rest.SerializeAsString());
  ++unanswered_;
  link_->send(chunk_frame_, net::Flush::now);
  if (is_last) std::string().swap(chunk_frame_);
  is_uploading_ = !is_last;
  settle(is_last ? 0 : window);
}

bool Channel::has_ended() {
  loop_.run_once(net::Loop::Clock::duration::zero());
  return ending_.has_value();
}

std::unique_ptr<Channel> ChannelPool::take_idle() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return nullptr;
  std::unique_ptr<Channel> channel = std::move(idle_.back());
  idle_.pop_back();
  return channel;
}

ChannelPool::Lease ChannelPool::lease(const std::stop_token& interrupt) {
  try {
    std::unique_ptr<Channel> channel = take_idle();
    while (channel && channel->has_ended()) channel = take_idle();
    if (!channel) channel = std::make_unique<Channel>(store_, keys_, stop_.get_token());
    channel->interrupt_on(interrupt);
    return {channel.release(), GiveBack{shared_from_this()}};
  } catch (const std::system_error& error) {
    throw Error(ErrorCode::unavailable, std::string("cannot reach a store: ") + error.what());
  }
}

void ChannelPool::GiveBack::operator()(Channel* channel) const {
  std::unique_ptr<Channel> owned(channel);
  const std::lock_guard lock(pool->mutex_);
  if (owned->was_cut()) pool->idle_.clear();  // Each would be as slow to detect the cut.
  if (owned->is_reusable() && pool->idle_.size() < max_idle_channels) {
    pool->idle_.push_back(std::move(owned));
  }
}

}  // namespace tuned::runtime::store
