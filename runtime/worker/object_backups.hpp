#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/client/connection/reference_counter.hpp"

namespace tuned::runtime {

/// Keeps the objects that a durable actor needs to restart on its own node and on a second one:
/// those of its state and its constructor, and all inside them. When nodes change, a thread of its
/// own replaces lost copies. Readers find them as they find the objects of a drained node. It must
/// last as long as the process.
class ObjectBackups {
 public:
  /// With the handles in the constructor's arguments, and in the loaded state. It does not wait.
  void start(const HandleList& arguments, const HandleList& state);
  /// Call it for each state before it is saved. Throws where no other node takes an object.
  void cover(const HandleList& state);

 private:
  // These need `mutex_`.
  void hold_objects_of(const HandleList& state);
  void copy_objects();

  void watch_nodes();
  [[noreturn]] void keep_repairing();
  void request_repair();

  std::mutex mutex_;  ///< Held while objects are copied.
  HandleList arguments_;
  std::map<std::string, std::shared_ptr<const detail::Hold>> held_;  ///< The outermost objects.
  /// For those and all inside them: the public key of the second node's store, or empty.
  std::map<std::string, std::string> backups_;
  bool is_covered_ = true;  ///< Neither `held_` nor the nodes have changed since copy_objects().
  bool is_watching_ = false;

  std::mutex repair_mutex_;  ///< No other lock is taken under it.
  std::condition_variable repair_requested_;
  bool needs_repair_ = false;
};

}  // namespace tuned::runtime
