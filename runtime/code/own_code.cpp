#include "runtime/code/own_code.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <tuned/error.hpp>
#include <utility>

#include "runtime/code/host_libraries.hpp"
#include "runtime/code/loaded_object.hpp"
#include "runtime/code/packing_list.hpp"

namespace tuned::runtime {
namespace {

using Functions = std::span<const detail::AnyFunction>;

struct FunctionsLess {
  using is_transparent = void;
  bool operator()(Functions left, Functions right) const {
    return std::ranges::lexicographical_compare(left, right, std::less());
  }
};

std::uintptr_t address_of(detail::AnyFunction function) {
  return reinterpret_cast<std::uintptr_t>(function);
}

proto::Function name_function(std::uintptr_t address, PackingList& list,
                              const PackingList::Sources& sources) {
  const auto object = std::ranges::find_if(
      sources.objects, [&](const LoadedObject& each) { return each.has_code_at(address); });
  if (object == sources.objects.end()) {
    throw Error(ErrorCode::invalid_argument,
                "a function is in no file of this program, so it cannot run in a worker. It may "
                "have been generated at run time, or its library unloaded.");
  }
  proto::Function function;
  if (!is_host_library(object->name())) {
    function.set_file(list.include(*object, sources));
    function.set_offset(address - object->base);
    return function;
  }
  function.set_symbol(host_symbol(address));
  if (!function.symbol().empty()) return function;
  throw Error(ErrorCode::invalid_argument,
              "a function of " + object->name() +
                  " has no name by which a node could find it. Call it from one of your own.");
}

class OwnCode {
 public:
  LocatedCode locate(Functions functions) {
    const std::uint64_t unloads = unload_count();
    const std::lock_guard lock(mutex_);
    if (std::exchange(unloads_, unloads) != unloads) located_.clear();
    auto found = located_.find(functions);
    if (found == located_.end()) {
      found = located_.emplace(std::vector(functions.begin(), functions.end()), search(functions))
                  .first;
    }
    return found->second;
  }

  void remember(const proto::Code& code) {
    const std::lock_guard lock(mutex_);
    remembered_ = code;
    program_.reset();
    located_.clear();
  }

 private:
  LocatedCode search(Functions functions) {
    const auto objects = loaded_objects();
    const PackingList::Sources sources{objects, files_};
    if (!program_) {
      program_ =
          remembered_ ? PackingList::of_worker(*remembered_) : PackingList::of_program(sources);
    }
    // Modules first, in the order of loading, so that the order of the functions does not matter.
    PackingList list = *program_;
    for (const LoadedObject& object : objects) {
      const auto holds = [&](auto function) { return object.has_code_at(address_of(function)); };
      if (std::ranges::any_of(functions, holds) && !is_host_library(object.name())) {
        list.include(object, sources);
      }
    }
    LocatedCode located;
    for (const detail::AnyFunction function : functions) {
      located.functions.push_back(function == nullptr
                                      ? proto::Function()
                                      : name_function(address_of(function), list, sources));
    }
    Shipment hashed = files_.with_hashes(list.shipment());
    auto& shipment = shipments_[hashed.code.SerializeAsString()];
    if (!shipment) shipment = std::make_shared<const Shipment>(std::move(hashed));
    located.shipment = shipment;
    return located;
  }

  std::mutex mutex_;
  std::optional<proto::Code> remembered_;
  std::optional<PackingList> program_;
  HashedFiles files_;
  std::map<std::string, std::shared_ptr<const Shipment>> shipments_;
  std::map<std::vector<detail::AnyFunction>, LocatedCode, FunctionsLess> located_;
  std::uint64_t unloads_ = 0;
};

OwnCode& own_code() {
  static auto* const code = new OwnCode;
  return *code;
}

}  // namespace

LocatedCode locate(Functions functions) { return own_code().locate(functions); }

void remember_hashes(const proto::Code& code) { own_code().remember(code); }

}  // namespace tuned::runtime
