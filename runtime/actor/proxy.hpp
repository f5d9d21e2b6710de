#pragma once

#include <caf/actor.hpp>
#include <caf/actor_system.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/message.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "net/link.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {

struct ProxyCodec {
  using Encode = std::function<std::optional<std::string>(const caf::type_erased_tuple&)>;

  std::function<std::optional<caf::message>(std::string_view)> decode;
  Encode encode;
};

[[nodiscard]] caf::actor make_proxy(caf::actor_system& system, std::shared_ptr<net::Link> link,
                                    const caf::actor& receiver, ProxyCodec codec);

/// The actor at the far end of `link`, which this starts. An `Out` sent to it travels as Protobuf,
/// and each `In` that it sends reaches `receiver`, with the proxy as its sender. It goes down, for
/// those who monitor it, when the link closes or brings anything else; an exit message closes the
/// link. Both types need CAF_ALLOW_UNSAFE_MESSAGE_TYPE.
template <class In, class Out>
[[nodiscard]] caf::actor make_proxy(caf::actor_system& system, std::shared_ptr<net::Link> link,
                                    const caf::actor& receiver) {
  const auto decode = [](std::string_view bytes) -> std::optional<caf::message> {
    In message;
    if (!parse(bytes, message)) return std::nullopt;
    return caf::make_message(std::move(message));
  };
  const auto encode = [](const caf::type_erased_tuple& content) -> std::optional<std::string> {
    if (!content.match_elements<Out>()) return std::nullopt;
    return content.get_as<Out>(0).SerializeAsString();
  };
  return make_proxy(system, std::move(link), receiver, {.decode = decode, .encode = encode});
}

/// Why a proxy went down, from its down_msg.
[[nodiscard]] net::CloseReason close_reason(const caf::error& reason);
/// The text of close_reason().
[[nodiscard]] inline std::string down_reason(const caf::error& reason) {
  return close_reason(reason).text;
}

}  // namespace tuned::runtime
