#include "net/wire.hpp"

#include "net/link.hpp"

namespace tuned::net::reason {

std::string frame_too_long(std::size_t bytes) {
  return "a frame of " + std::to_string(bytes) + " bytes is over the limit of " +
         std::to_string(max_frame_bytes);
}

std::string other_version(std::uint32_t diallers) {
  return "this program speaks protocol version " + std::to_string(diallers) +
         ", but the other side speaks version " + std::to_string(protocol_version) +
         ". Use the same release of tuned on both.";
}

}  // namespace tuned::net::reason
