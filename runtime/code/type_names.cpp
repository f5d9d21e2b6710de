#include "runtime/code/type_names.hpp"

#include <cstdlib>
#include <memory>

#include "runtime/base/files/hash.hpp"
#include "runtime/code/loaded_object.hpp"

namespace tuned {
namespace {

std::uint64_t short_hash(std::string_view bytes) {
  constexpr int hexadecimal = 16;
  const std::string hash = runtime::hash_bytes(bytes);
  return std::stoull(hash.substr(0, 2 * sizeof(std::uint64_t)), nullptr, hexadecimal);
}

}  // namespace

std::string runtime::describe(const detail::MethodName& method) {
  std::string member = demangle(method.member);  // tuned::Methods<&Counter::add>
  if (const std::size_t start = member.find('&'); start != std::string::npos) {
    member = member.substr(start + 1, member.rfind('>') - start - 1);
  }
  return member + ", of type " + demangle(method.type);
}

std::uint64_t detail::method_id(const MethodName& name) {
  return short_hash(std::string(name.member) + ' ' + name.type);
}

std::uint64_t detail::shape_id(std::string_view shape) { return short_hash(shape) | 1U; }

std::uint64_t detail::build_id(const void* address) {
  for (const runtime::LoadedObject& object : runtime::loaded_objects()) {
    if (!object.holds(reinterpret_cast<std::uintptr_t>(address))) continue;
    const std::string_view note = object.build_id_note();
    return note.empty() ? 0 : short_hash(note);
  }
  return 0;
}

}  // namespace tuned
