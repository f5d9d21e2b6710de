#include <dlfcn.h>

#include <map>
#include <mutex>
#include <tuned/error.hpp>

#include "runtime/code/code_folder.hpp"
#include "runtime/code/loaded_object.hpp"
#include "runtime/code/own_code.hpp"

namespace tuned::runtime {
namespace {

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
