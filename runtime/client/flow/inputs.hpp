#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <tuned/detail/bridge.hpp>
#include <vector>

namespace tuned::detail {

struct Inputs {
  /// A large object, and the public key of the store in which it was made.
  struct Object {
    std::string id;
    std::string store;
    std::uint64_t bytes = 0;
  };

  std::vector<Input> futures;  ///< In the order of their offsets.
  std::vector<Object> objects;
};

}  // namespace tuned::detail

namespace tuned::runtime {

/// A larger result stays on its node, and a larger input draws its task there. Smaller values take
/// a few milliseconds to send, which is not worth the risk of losing them with a node.
constexpr std::size_t max_small_bytes = std::size_t{1} << 20U;

[[nodiscard]] inline bool has_futures(const detail::Encoded& arguments) {
  return arguments.inputs && !arguments.inputs->futures.empty();
}

/// With a list of futures of its own, which dependent work may change.
[[nodiscard]] inline detail::Encoded copy_of(detail::Encoded arguments) {
  if (arguments.inputs) arguments.inputs = std::make_shared<detail::Inputs>(*arguments.inputs);
  return arguments;
}

/// `arguments`, with the results of their futures, which all have one, in the gaps. Throws Error.
[[nodiscard]] detail::Encoded fill_in(const detail::Encoded& arguments);

}  // namespace tuned::runtime
