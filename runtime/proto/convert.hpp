// Between the shared parts of messages and their C++ twins.
#pragma once

#include <tuned/env.hpp>
#include <tuned/error.hpp>

#include "net/link.hpp"
#include "runtime/proto/base.pb.h"

namespace tuned::runtime {

using VariableList = google::protobuf::RepeatedPtrField<proto::Variable>;

[[nodiscard]] proto::Failure failure(ErrorCode code, std::string message);
[[nodiscard]] proto::Failure to_proto(const Error& error);
[[nodiscard]] Error from_proto(const proto::Failure& failure);
[[nodiscard]] proto::Endpoint to_proto(const net::Endpoint& endpoint);
[[nodiscard]] net::Endpoint from_proto(const proto::Endpoint& endpoint);
[[nodiscard]] VariableList to_proto(const Variables& variables);
[[nodiscard]] Variables from_proto(const VariableList& variables);

/// False where `bytes` are not such a message.
[[nodiscard]] bool parse(std::string_view bytes, google::protobuf::MessageLite& message);
void send(net::Link& link, const google::protobuf::MessageLite& message,
          net::Flush flush = net::Flush::now);

}  // namespace tuned::runtime
