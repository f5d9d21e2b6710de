#include "net/loop_link.hpp"

namespace tuned::net {

void LoopLink::start(Handlers handlers) {
  if (loop_.is_current()) {
    begin(std::move(handlers));
    return;
  }
  loop_.post([self = shared_from_this(), given = std::move(handlers)]() mutable {
    self->begin(std::move(given));
  });
}

void LoopLink::begin(Handlers handlers) {
  if (closed_ || started_) return;
  started_ = true;
  handlers_ = std::move(handlers);
  // Handlers often own their link, so they have to be dropped for it to be freed.
  loop_.hold(this, [self = shared_from_this()] {
    self->close();
    self->handlers_ = {};
  });
  begin_receiving();
}

void LoopLink::close() { close_once(); }

bool LoopLink::close_once() {
  if (closed_.exchange(true)) return false;
  shut();
  // Not at once: one of the handlers may be running.
  loop_.post([self = shared_from_this()] {
    self->handlers_ = {};
    self->loop_.release(self.get());
  });
  return true;
}

void LoopLink::deliver(Frame frame) {
  if (!closed_ && handlers_.on_frame) handlers_.on_frame(std::move(frame));
}

void LoopLink::end(const CloseReason& why) {
  if (close_once() && handlers_.on_close) handlers_.on_close(why);
}

}  // namespace tuned::net
