// Uses other versions of the libraries that are inside tuned, here and in a worker.
#include <fmt/format.h>
#include <google/protobuf/wrappers.pb.h>
#include <spdlog/spdlog.h>

#include <string>
#include <tuned/tuned.hpp>

namespace {

std::string describe(const std::string& bytes) {
  google::protobuf::StringValue message;
  return message.ParseFromString(bytes) ? fmt::format("<{}>", message.ShortDebugString()) : "";
}

}  // namespace

int main() {
  google::protobuf::StringValue message;
  message.set_value("mine");
  spdlog::info(tuned::connect().submit({}, describe, message.SerializeAsString()).get());
}
