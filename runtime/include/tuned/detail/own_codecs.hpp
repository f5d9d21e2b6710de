// How tuned's own handles and structs travel.
#pragma once

#include <tuned/detail/bridge.hpp>
#include <tuned/detail/handles.hpp>
#include <tuned/detail/value_codecs.hpp>

namespace tuned {
struct ActorInfo;
struct Env;
struct GroupInfo;
struct GroupOptions;
struct NodeInfo;
struct Placement;
struct Resources;
}  // namespace tuned

namespace tuned::detail {

template <class Handle, auto import_handle>
struct HandleCodec {
  using Parts = List<>;
  static void write(Writer& writer, const Handle& handle) {
    const auto& state = Access::of(handle);
    writer(state != nullptr);
    if (state != nullptr) writer.write_handle(*state);
  }
  static void read(Reader& reader, Handle& handle) {
    handle = read_flag(reader) ? Handle(import_handle(reader.connection(), reader.read_text()))
                               : Handle();
  }
};
template <class T>
struct Codec<Actor<T>> : HandleCodec<Actor<T>, import_actor> {};
template <class T>
struct Codec<Ref<T>> : HandleCodec<Ref<T>, import_object> {};
template <>
struct Codec<PlacementGroup> : HandleCodec<PlacementGroup, import_group> {};

/// Sends every member. A struct that gains one stops compiling here, rather than losing it.
template <class Struct, int members>
struct StructCodec {
  using Parts = List<>;
  static void write(Writer& writer, const Struct& value) { visit(writer, value); }
  static void read(Reader& reader, Struct& value) { visit(reader, value); }

  static void visit(auto& archive, auto& value) {
    if constexpr (members == 3) {
      auto& [a, b, c] = value;
      archive(a, b, c);
    } else if constexpr (members == 4) {
      auto& [a, b, c, d] = value;
      archive(a, b, c, d);
    } else if constexpr (members == 6) {
      auto& [a, b, c, d, e, f] = value;
      archive(a, b, c, d, e, f);
    } else if constexpr (members == 7) {
      auto& [a, b, c, d, e, f, g] = value;
      archive(a, b, c, d, e, f, g);
    } else if constexpr (members == 8) {
      auto& [a, b, c, d, e, f, g, h] = value;
      archive(a, b, c, d, e, f, g, h);
    } else {
      static_assert(members == 9);
      auto& [a, b, c, d, e, f, g, h, i] = value;
      archive(a, b, c, d, e, f, g, h, i);
    }
  }
};
template <>
struct Codec<ActorInfo> : StructCodec<ActorInfo, 9> {};
template <>
struct Codec<ActorOptions> : StructCodec<ActorOptions, 8> {};
template <>
struct Codec<Env> : StructCodec<Env, 3> {};
template <>
struct Codec<GroupInfo> : StructCodec<GroupInfo, 6> {};
template <>
struct Codec<GroupOptions> : StructCodec<GroupOptions, 3> {};
template <>
struct Codec<NodeInfo> : StructCodec<NodeInfo, 9> {};
template <>
struct Codec<Placement> : StructCodec<Placement, 4> {};
template <>
struct Codec<Resources> : StructCodec<Resources, 4> {};
template <>
struct Codec<TaskOptions> : StructCodec<TaskOptions, 4> {};

}  // namespace tuned::detail
