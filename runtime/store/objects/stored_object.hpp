#pragma once

#include <compare>
#include <string>

namespace tuned::runtime::store {

struct StoredObject {
  std::string user;
  std::string id;
  std::string scope;

  auto operator<=>(const StoredObject& other) const = default;
};

}  // namespace tuned::runtime::store
