#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <tuned/detail/bridge.hpp>

namespace tuned::detail {

class GroupHandle : public std::enable_shared_from_this<GroupHandle> {
 public:
  /// Where `owned`, the group is removed with this handle.
  GroupHandle(Connection& connection, std::string id, bool owned)
      : connection_(connection), id_(std::move(id)), owned_(owned) {}
  GroupHandle(const GroupHandle&) = delete;
  GroupHandle& operator=(const GroupHandle&) = delete;
  ~GroupHandle();

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] std::shared_ptr<Outcome> ready();
  void remove();
  /// Leaves the group's lifetime to the head's reference counting.
  [[nodiscard]] std::shared_ptr<const Hold> share();

 private:
  Connection& connection_;
  std::string id_;
  std::atomic<bool> owned_;
  std::shared_ptr<const Hold> hold_;  ///< Under the connection's lock.
};

}  // namespace tuned::detail
