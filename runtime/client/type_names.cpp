#include "runtime/client/type_names.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "runtime/store/hash.hpp"

namespace tuned {

std::string runtime::demangle(const char* name) {
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  std::string text = plain ? plain.get() : name;
  constexpr std::string_view noise = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = text.find(noise, at)) != std::string::npos;) {
    text.erase(at, noise.size());
  }
  return text;
}

std::string runtime::describe(const detail::MethodName& method) {
  std::string member = demangle(method.member);  // tuned::Methods<&Counter::add>
  if (const std::size_t start = member.find('&'); start != std::string::npos) {
    member = member.substr(start + 1, member.rfind('>') - start - 1);
  }
  return member + ", of type " + demangle(method.type);
}

std::uint64_t detail::method_id(const MethodName& name) {
  constexpr int hexadecimal = 16;
  const std::string hash = runtime::hash_bytes(std::string(name.member) + ' ' + name.type);
  return std::stoull(hash.substr(0, 2 * sizeof(std::uint64_t)), nullptr, hexadecimal);
}

}  // namespace tuned
