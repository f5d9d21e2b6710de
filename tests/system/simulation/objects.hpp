// Objects as they really are, against which the head's decisions are checked.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "runtime/proto/worker.pb.h"

namespace tuned::simulation {

struct Object;
/// An object is held for just as long as one of these exists: in a process, in another object that
/// is held, or in a message that may yet be read.
using Handle = std::shared_ptr<const Object>;

struct Object {
  proto::Reference reference;
  std::vector<Handle> contents;
};

/// A direct link from a caller to a worker.
struct DirectLink {
  struct Message {
    std::uint64_t id = 0;
    std::vector<Handle> handles{};
    std::uint64_t report = 0;
    bool is_receipt = false;  ///< For the answer with this id.
    bool needs_task = false;
  };

  std::string caller;
  std::deque<Message> calls{};
  std::deque<Message> answers{};
  bool is_closed = false;  ///< By the caller. The worker still reads what is in it.
  int backlog_rounds = 0;  ///< How long that takes it, while it serves its other links.
};

}  // namespace tuned::simulation
