#pragma once

#include <optional>
#include <string>

#include "runtime/code/platform.hpp"
#include "runtime/proto/amounts.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::benchmarks {

/// What a node says to the head, without the processes of which it speaks.
struct LightNode {
  static constexpr int cpus = 20;

  [[nodiscard]] static proto::ToHead join(int number) {
    proto::ToHead message;
    proto::Join& join = *message.mutable_join();
    join.set_name("light-" + std::to_string(number));
    join.set_identity(join.name());
    join.set_address("127.0.0.1");
    join.mutable_total()->set_cpus(cpus * runtime::Amounts::one);
    *join.mutable_platform() = runtime::own_platform();
    return message;
  }

  [[nodiscard]] static std::optional<proto::ToHead> answer(const proto::FromHead& order) {
    proto::ToHead message;
    if (order.has_start_worker()) {
      message.mutable_worker_ready()->set_id(order.start_worker().identity().id());
    } else if (order.has_stop_worker()) {
      message.mutable_worker_exited()->set_id(order.stop_worker().id());
    } else if (order.has_user_keys()) {
      message.set_users_known(order.user_keys().version());
    } else {
      return std::nullopt;
    }
    return message;
  }
};

}  // namespace tuned::benchmarks
