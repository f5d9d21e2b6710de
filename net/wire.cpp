#include "net/wire.hpp"

#include "net/limit.hpp"
#include "net/link_limits.hpp"

namespace tuned::net::reason {

std::string frame_too_long(std::size_t bytes) {
  return "a frame of " + std::to_string(bytes) + " bytes is over the limit of " +
         std::to_string(frame_limit()) + ", which follows " + call_mib_limit.variable;
}

std::string other_version(std::uint32_t diallers) {
  return "this program speaks protocol version " + std::to_string(diallers) +
         ", but the other side speaks version " + std::to_string(protocol_version) +
         ". Use the same release of tuned on both.";
}

}  // namespace tuned::net::reason
