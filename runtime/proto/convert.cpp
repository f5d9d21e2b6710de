#include "runtime/proto/convert.hpp"

#include <array>

namespace tuned::runtime {

proto::Failure failure(ErrorCode code, std::string message) {
  proto::Failure result;
  result.set_code(static_cast<int>(code));
  result.set_message(std::move(message));
  return result;
}

proto::Failure to_proto(const Error& error) { return failure(error.code(), error.what()); }

Error from_proto(const proto::Failure& failure) {
  return {static_cast<ErrorCode>(failure.code()), failure.message()};
}

proto::Endpoint to_proto(const net::Endpoint& endpoint) {
  proto::Endpoint result;
  result.set_local_name(endpoint.local_name);
  result.set_uid(endpoint.uid);
  result.set_address(endpoint.address);
  result.set_public_key(endpoint.public_key);
  return result;
}

net::Endpoint from_proto(const proto::Endpoint& endpoint) {
  return {.local_name = endpoint.local_name(),
          .uid = endpoint.uid(),
          .address = endpoint.address(),
          .public_key = endpoint.public_key()};
}

VariableList to_proto(const Variables& variables) {
  VariableList result;
  for (const auto& [name, value] : variables) {
    proto::Variable& variable = *result.Add();
    variable.set_name(name);
    variable.set_value(value);
  }
  return result;
}

Variables from_proto(const VariableList& variables) {
  Variables result;
  for (const proto::Variable& variable : variables) result[variable.name()] = variable.value();
  return result;
}

bool parse(std::string_view bytes, google::protobuf::MessageLite& message) {
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

void send(net::Link& link, const google::protobuf::MessageLite& message, net::Flush flush) {
  std::array<std::uint8_t, 256> small;
  const std::size_t size = message.ByteSizeLong();
  if (size > small.size()) return link.send(message.SerializeAsString(), flush);
  message.SerializeWithCachedSizesToArray(small.data());
  link.send({reinterpret_cast<const char*>(small.data()), size}, flush);
}

}  // namespace tuned::runtime
