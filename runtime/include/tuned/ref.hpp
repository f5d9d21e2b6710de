#pragma once

#include <memory>
#include <span>
#include <tuned/detail/bridge.hpp>
#include <tuned/detail/handles.hpp>
#include <tuned/detail/values.hpp>
#include <utility>
#include <vector>

namespace tuned {

/// An immutable value in the cluster, made by Cluster::put() and stored once on each node that uses
/// it. Pass it where a remote function takes `const T&` or `T`, and the worker gets the value;
/// where it takes `Ref<T>`, it gets the handle. Cheap to copy, and safe to use from any thread.
///
/// The value is freed with its last handle, in whichever process or other value that is.
template <class T>
class Ref {
 public:
  /// An empty handle. It can travel, but using it throws `invalid_argument`.
  Ref() = default;
  explicit Ref(std::shared_ptr<detail::ObjectHandle> object) : handle_(std::move(object)) {}
  /// False for an empty handle.
  explicit operator bool() const noexcept { return handle_ != nullptr; }

  /// The value, fetched and decoded at the first use. It lives as long as any copy of this handle.
  [[nodiscard]] const T& get() const& { return detail::decoded<T>(object()).value; }
  /// A temporary handle gives a copy, since its value may end with it.
  [[nodiscard]] T get() const&& {
    detail::Connection* connection = detail::decoded<T>(object()).connection;
    return detail::decode<T>(detail::object_bytes(object()), connection);
  }

  /// For a std::vector of numbers or enums: a `std::span<const E>` of the elements where they lie
  /// in the node's shared memory, with no copy. It is valid as long as any copy of this handle.
  /// A remote function gets the same by taking `std::span<const E>`.
  [[nodiscard]] auto view() const& {
    static_assert(detail::is_block<T>,
                  "tuned: view() needs a Ref to a std::vector of numbers or enums, and not of "
                  "bool. Use get() for other values.");
    if constexpr (detail::is_block<T>) return detail::view_block<typename T::value_type>(object());
  }
  /// Keep the handle in a variable: the elements would end with a temporary one.
  void view() const&& = delete;

 private:
  friend detail::Access;

  [[nodiscard]] detail::ObjectHandle& object() const { return detail::use(handle_, "Ref"); }

  std::shared_ptr<detail::ObjectHandle> handle_;
};

}  // namespace tuned
