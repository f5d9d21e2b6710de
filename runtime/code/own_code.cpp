#include "runtime/code/own_code.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <tuned/error.hpp>
#include <utility>

#include "runtime/code/host_libraries.hpp"
#include "runtime/code/install.hpp"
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

LoadedObject load(const proto::File& file, bool is_program) {
  if (is_program) return loaded_objects().front();
  std::string path = own_code_folder() / file.name();
  // The loader would expand a `$`. It searches this folder first, so the name will do.
  if (path.find('$') != std::string::npos) path = file.name();
  // For a library that is already there, this only finds it, and keeps it there.
  void* handle = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  const char* reason = handle == nullptr ? ::dlerror() : "the loader does not list it";
  const auto objects = loaded_objects();
  if (const LoadedObject* object = object_of(handle, objects)) return *object;
  throw Error(ErrorCode::failed, "a worker cannot load " + file.name() + ": " + reason +
                                     ". Link it with every library that it uses.");
}

const LoadedObject& loaded(const proto::Code& code, std::uint32_t index) {
  struct Known {
    std::mutex mutex;
    std::map<std::string, LoadedObject> by_hash;
  };
  static auto* const known = new Known;

  if (index >= static_cast<std::uint32_t>(code.files_size())) {
    throw Error(ErrorCode::invalid_argument, "a function is in a file that its code does not list");
  }
  const proto::File& file = code.files(static_cast<int>(index));
  std::unique_lock lock(known->mutex);
  if (const auto found = known->by_hash.find(file.hash()); found != known->by_hash.end()) {
    return found->second;
  }
  lock.unlock();  // A module's initializers may do anything.
  check_names(code);
  LoadedObject object = load(file, index == 0);
  lock.lock();
  return known->by_hash.emplace(file.hash(), std::move(object)).first->second;
}

}  // namespace

LocatedCode locate(Functions functions) { return own_code().locate(functions); }

void remember_hashes(const proto::Code& code) { own_code().remember(code); }

detail::AnyFunction resolve(const proto::Code& code, const proto::Function& function) {
  for (const std::uint32_t index : code.modules()) loaded(code, index);

  if (!function.symbol().empty()) {
    void* address = ::dlsym(RTLD_DEFAULT, function.symbol().c_str());
    if (address != nullptr) return reinterpret_cast<detail::AnyFunction>(address);
    throw Error(ErrorCode::not_found, "this node's C library has no function " + function.symbol() +
                                          ". Place the work on a node with a newer one.");
  }
  if (function.file() == 0 && function.offset() == 0) return nullptr;

  const LoadedObject& object = loaded(code, function.file());
  const std::uintptr_t address = object.base + function.offset();
  if (!object.has_code_at(address)) {
    throw Error(ErrorCode::invalid_argument,
                object.name() + " has no code at offset " + std::to_string(function.offset()));
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): functions travel as numbers.
  return reinterpret_cast<detail::AnyFunction>(address);
}

}  // namespace tuned::runtime
