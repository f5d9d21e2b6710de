// How strings, arrays and the standard containers travel: a count, then the elements.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <forward_list>
#include <iterator>
#include <list>
#include <map>
#include <queue>
#include <set>
#include <span>
#include <stack>
#include <string>
#include <tuned/detail/value_codecs.hpp>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace tuned::detail {

/// Zeros after a block's count, so that an object that is one block can be used where it lies.
template <Plain E>
inline constexpr std::size_t block_padding =
    std::max(alignof(E), sizeof(std::uint64_t)) - sizeof(std::uint64_t);

template <class E>
void write_span(Writer& writer, std::span<const E> elements) {
  writer.write_count(elements.size());
  if constexpr (Plain<E>) {
    const std::array<char, block_padding<E>> zeros{};
    writer.write_bytes(zeros.data(), zeros.size());
    writer.write_bytes(elements.data(), elements.size_bytes());
  } else {
    for (const E& element : elements) writer.write_element(element);
  }
}

/// The bytes of the elements that write_span() wrote.
template <Plain E>
std::string_view take_block(Reader& reader) {
  const std::size_t count = reader.read_count(sizeof(E));
  reader.take(block_padding<E>);
  return reader.take(count * sizeof(E));
}

template <class Container>
struct ContiguousCodec {
  using E = typename Container::value_type;
  using Parts = List<E>;
  static void write(Writer& writer, const Container& values) { write_span<E>(writer, values); }
  static void read(Reader& reader, Container& values) {
    if constexpr (Plain<E>) {
      const std::string_view bytes = take_block<E>(reader);
      values.resize(bytes.size() / sizeof(E));
      if (!bytes.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
    } else {
      const std::size_t count = reader.read_count();
      values.clear();
      values.reserve(std::min(count, reader.bytes_left() / sizeof(E)));
      for (std::size_t i = 0; i < count; ++i) reader.read_element(values.emplace_back());
    }
  }
};
template <class Char, class... Rest>
struct Codec<std::basic_string<Char, Rest...>> : ContiguousCodec<std::basic_string<Char, Rest...>> {
};
template <class E, class Allocator>
struct Codec<std::vector<E, Allocator>> : ContiguousCodec<std::vector<E, Allocator>> {};

template <class Container>
struct SequenceCodec {
  using E = typename Container::value_type;
  using Parts = List<E>;
  static void write(Writer& writer, const Container& values) {
    writer.write_count(static_cast<std::uint64_t>(std::ranges::distance(values)));
    for (const auto& element : values) writer.write_element(element);
  }
  static void read(Reader& reader, Container& values) {
    values.clear();
    for (std::size_t left = reader.read_count(); left > 0; --left) {
      E element{};
      reader.read_element(element);
      if constexpr (requires { values.before_begin(); }) {
        values.push_front(std::move(element));
      } else {
        values.insert(values.end(), std::move(element));
      }
    }
    if constexpr (requires { values.before_begin(); }) values.reverse();
  }
};
template <class Allocator>
struct Codec<std::vector<bool, Allocator>> : SequenceCodec<std::vector<bool, Allocator>> {};
template <class... P>
struct Codec<std::deque<P...>> : SequenceCodec<std::deque<P...>> {};
template <class... P>
struct Codec<std::list<P...>> : SequenceCodec<std::list<P...>> {};
template <class... P>
struct Codec<std::forward_list<P...>> : SequenceCodec<std::forward_list<P...>> {};
template <class... P>
struct Codec<std::set<P...>> : SequenceCodec<std::set<P...>> {};
template <class... P>
struct Codec<std::multiset<P...>> : SequenceCodec<std::multiset<P...>> {};
template <class... P>
struct Codec<std::unordered_set<P...>> : SequenceCodec<std::unordered_set<P...>> {};
template <class... P>
struct Codec<std::unordered_multiset<P...>> : SequenceCodec<std::unordered_multiset<P...>> {};

template <class Map>
struct MapCodec {
  using Parts = List<typename Map::key_type, typename Map::mapped_type>;
  static void write(Writer& writer, const Map& map) {
    writer.write_count(map.size());
    for (const auto& [key, value] : map) writer.write_element(key, value);
  }
  static void read(Reader& reader, Map& map) {
    map.clear();
    for (std::size_t left = reader.read_count(); left > 0; --left) {
      auto key = typename Map::key_type();
      auto value = typename Map::mapped_type();
      reader.read_element(key, value);
      map.emplace_hint(map.end(), std::move(key), std::move(value));
    }
  }
};
template <class... P>
struct Codec<std::map<P...>> : MapCodec<std::map<P...>> {};
template <class... P>
struct Codec<std::multimap<P...>> : MapCodec<std::multimap<P...>> {};
template <class... P>
struct Codec<std::unordered_map<P...>> : MapCodec<std::unordered_map<P...>> {};
template <class... P>
struct Codec<std::unordered_multimap<P...>> : MapCodec<std::unordered_multimap<P...>> {};

template <class Adaptor>
struct AdaptorCodec {
  using Parts = List<typename Adaptor::container_type>;
  /// The standard names an adaptor's container `c`, and shows it to derived classes.
  struct Opened : Adaptor {
    static constexpr auto container() { return &Opened::c; }
  };
  static void write(Writer& writer, const Adaptor& values) { writer(values.*Opened::container()); }
  static void read(Reader& reader, Adaptor& values) { reader(values.*Opened::container()); }
};
template <class... P>
struct Codec<std::stack<P...>> : AdaptorCodec<std::stack<P...>> {};
template <class... P>
struct Codec<std::queue<P...>> : AdaptorCodec<std::queue<P...>> {};
template <class... P>
struct Codec<std::priority_queue<P...>> : AdaptorCodec<std::priority_queue<P...>> {};

template <class Array, class E>
struct ArrayCodec {
  using Parts = List<E>;
  static void write(Writer& writer, const Array& values) {
    if constexpr (Plain<E>) {
      writer.write_bytes(std::data(values), std::size(values) * sizeof(E));
    } else {
      for (const E& element : values) writer(element);
    }
  }
  static void read(Reader& reader, Array& values) {
    if constexpr (Plain<E>) {
      reader.read_bytes(std::data(values), std::size(values) * sizeof(E));
    } else {
      for (E& element : values) reader(element);
    }
  }
};
template <class E, std::size_t Size>
struct Codec<std::array<E, Size>> : ArrayCodec<std::array<E, Size>, E> {};
template <class E, std::size_t Size>
struct Codec<E[Size]> : ArrayCodec<E[Size], E> {};

}  // namespace tuned::detail
