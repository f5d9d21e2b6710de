// The two cereal archives that values pass through. Numbers keep the machine's own layout, since
// both ends run code built for the same kind of machine.
#pragma once

#include <cereal/cereal.hpp>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuned/detail/bridge.hpp>
#include <tuned/detail/travels.hpp>
#include <tuned/error.hpp>
#include <tuple>
#include <typeindex>
#include <utility>
#include <vector>

namespace tuned::detail {
class Writer;
class Reader;
}  // namespace tuned::detail

CEREAL_SETUP_ARCHIVE_TRAITS(tuned::detail::Reader, tuned::detail::Writer)

namespace tuned::detail {

[[noreturn]] inline void throw_unreadable(std::string_view why) {
  throw Error(ErrorCode::invalid_argument,
              "a value cannot be read: " + std::string(why) +
                  ". Check that the sender and the receiver declare its type alike, and that it "
                  "loads just what it saves.");
}

/// Wrappers that cereal's archives unpack by themselves.
template <class T>
inline constexpr bool is_cereal_wrapper =
    std::is_base_of_v<cereal::traits::detail::BaseCastBase, T> ||
    std::is_base_of_v<cereal::detail::DeferredDataCore, T>;

/// A `cereal::base_class` that cereal could not unpack, such as that of a plain struct.
template <class T>
concept BaseWithoutFunctions = std::is_base_of_v<cereal::traits::detail::BaseCastBase, T> &&
                               !HasCerealFunctions<std::remove_pointer_t<decltype(T::base_ptr)>>;

/// cereal enters a class into its table of versions when it is first saved, without a lock, unless
/// CEREAL_CLASS_VERSION did so at start-up. This enters the others at start-up too.
template <class T>
[[gnu::visibility("hidden")]] inline const std::uint32_t default_version =
    cereal::detail::StaticObject<cereal::detail::Versions>::getInstance().find(
        std::type_index(typeid(T)).hash_code(), 0);

template <class T>
concept HasDefaultVersion =
    !requires { cereal::detail::Version<T>::registerVersion(); } &&
    (cereal::traits::has_member_versioned_serialize<T, Writer>::value ||
     cereal::traits::has_non_member_versioned_serialize<T, Writer>::value ||
     cereal::traits::has_member_versioned_save<T, Writer>::value ||
     cereal::traits::has_non_member_versioned_save<T, Writer>::value ||
     cereal::traits::has_member_versioned_save_minimal<T, Writer>::value ||
     cereal::traits::has_non_member_versioned_save_minimal<T, Writer>::value);

class Writer : public cereal::OutputArchive<Writer> {
 public:
  explicit Writer(Sink& sink) : OutputArchive(this), sink_(&sink) {}

  template <class... Values>
  Writer& operator()(const Values&... values) {
    (write(values), ...);
    return *this;
  }
  template <class T>
  Writer& operator&(const T& value) {
    return (*this)(value);
  }
  template <class T>
  Writer& operator<<(const T& value) {
    return (*this)(value);
  }

  void write_bytes(const void* data, std::size_t size) {
    if (size != 0) sink_->write(data, size);
    written_ += size;
  }
  void write_count(std::uint64_t count) { write_bytes(&count, sizeof count); }
  void write_text(std::string_view text) {
    write_count(text.size());
    write_bytes(text.data(), text.size());
  }

  [[nodiscard]] Sink& sink() const { return *sink_; }
  [[nodiscard]] std::size_t bytes_written() const { return written_; }

  template <class Handle>
  void write_handle(Handle& handle) {
    hold_handle(handle, sink_->holds());
    write_text(export_handle(handle));
  }

  /// One of a counted sequence. Each takes at least a byte, so that a count can be checked.
  template <class... Values>
  void write_element(const Values&... values) {
    const std::size_t before = written_;
    (*this)(values...);
    if (written_ == before) write_bytes("", 1);
  }

  /// Numbers shared objects from 1, in the order of their first use. True for a first use.
  std::pair<std::uint64_t, bool> number(std::shared_ptr<const void> object, std::type_index type) {
    const auto [entry, added] = shared_.try_emplace({std::move(object), type}, shared_.size() + 1);
    return {entry->second, added};
  }

 private:
  template <class T>
  void write(const T& value) {
    if constexpr (BaseWithoutFunctions<T>) {
      write(*value.base_ptr);
    } else if constexpr (is_cereal_wrapper<T>) {
      OutputArchive::operator()(value);
    } else if constexpr (check_use<T, Use::write>()) {
      if constexpr (HasCodec<T>) {
        Codec<T>::write(*this, value);
      } else if constexpr (Aggregate<T>) {
        std::apply(*this, detail::members_of(value));
      } else {
        if constexpr (HasDefaultVersion<T>) static_cast<void>(&default_version<T>);
        OutputArchive::operator()(value);
      }
    }
  }

  Sink* sink_;
  std::size_t written_ = 0;
  std::map<std::pair<std::shared_ptr<const void>, std::type_index>, std::uint64_t> shared_;
};

/// Describes, in a text, what a type consists of once it is encoded. See shapes.hpp.
struct Shape {
  /// The next bool or length of the made-up input. All other numbers in it are 0.
  bool next_flag() { return flags_to_set > 0 && flags_to_set-- > 0; }

  std::string text;
  std::vector<std::type_index> enclosing;
  int flags_to_set = 0;
};

template <class T>
void add_shape(Shape& shape);

/// Never reads past its bytes, and believes no count that they could not hold.
class Reader : public cereal::InputArchive<Reader> {
 public:
  struct Shared {
    std::shared_ptr<void> object;
    std::type_index type;
  };

  Reader(std::string_view bytes, Connection* connection)
      : InputArchive(this), rest_(bytes), connection_(connection) {}
  /// Reads made-up input, and adds to `shape` what it is asked for.
  explicit Reader(Shape& shape) : InputArchive(this), connection_(nullptr), shape_(&shape) {}

  template <class... Values>
  Reader& operator()(Values&&... values) {
    (read(values), ...);
    return *this;
  }
  template <class T>
  Reader& operator&(T&& value) {
    return (*this)(std::forward<T>(value));
  }
  template <class T>
  Reader& operator>>(T&& value) {
    return (*this)(std::forward<T>(value));
  }

  std::string_view take(std::size_t size) {
    if (size > rest_.size()) throw_unreadable("its bytes end too soon");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  void read_bytes(void* data, std::size_t size) {
    if (size != 0) std::memcpy(data, take(size).data(), size);
  }
  /// The length of a sequence whose elements take at least `element_bytes` each.
  std::size_t read_count(std::size_t element_bytes = 1) {
    std::uint64_t count = 0;
    read_bytes(&count, sizeof count);
    if (count > rest_.size() / element_bytes) throw_unreadable("a length exceeds its bytes");
    return count;
  }
  std::string_view read_text() { return take(read_count()); }

  template <class... Values>
  void read_element(Values&... values) {
    const std::size_t before = rest_.size();
    (*this)(values...);
    if (rest_.size() == before) take(1);
  }

  void expect_end() const {
    if (!rest_.empty()) throw_unreadable("bytes are left over");
  }

  [[nodiscard]] std::size_t bytes_left() const { return rest_.size(); }
  [[nodiscard]] Connection* connection() const { return connection_; }
  /// Null unless the input is made up.
  [[nodiscard]] Shape* shape() const { return shape_; }
  /// The shared objects so far, in the order in which the Writer numbered them.
  [[nodiscard]] std::vector<Shared>& shared() { return shared_; }

 private:
  template <class T>
  void read(T& value) {
    if constexpr (BaseWithoutFunctions<T>) {
      read(*value.base_ptr);
    } else if constexpr (is_cereal_wrapper<T>) {
      InputArchive::operator()(value);
    } else if constexpr (check_use<T, Use::read>()) {
      if constexpr (HasCodec<T>) {
        if (shape_ != nullptr) [[unlikely]] {
          return make_up(value);
        }
        Codec<T>::read(*this, value);
      } else if constexpr (Aggregate<T>) {
        std::apply(*this, detail::members_of(value));
      } else {
        if constexpr (requires { cereal::detail::Version<T>::registerVersion(); }) {
          if (shape_ != nullptr)
            shape_->text += std::to_string(cereal::detail::Version<T>::version);
        }
        InputArchive::operator()(value);
      }
    }
  }

  template <class T>
  void make_up([[maybe_unused]] T& value) {
    add_shape<T>(*shape_);
    if constexpr (std::is_same_v<T, bool>) {
      value = shape_->next_flag();
    } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      value = T();
    }
  }

  std::string_view rest_;
  Connection* connection_;
  Shape* shape_ = nullptr;
  std::vector<Shared> shared_;
};

// What cereal asks of every archive. It comes here for versions, for what save_minimal returns, and
// for the wrappers in users' functions.

template <class T>
  requires std::is_arithmetic_v<T>
void CEREAL_SAVE_FUNCTION_NAME(Writer& writer, const T& number) {
  Codec<T>::write(writer, number);
}
template <class T>
  requires std::is_arithmetic_v<T>
void CEREAL_LOAD_FUNCTION_NAME(Reader& reader, T& number) {
  reader(number);
}

template <class Char, class Traits, class Allocator>
void CEREAL_SAVE_FUNCTION_NAME(Writer& writer,
                               const std::basic_string<Char, Traits, Allocator>& text) {
  writer(text);
}
template <class Char, class Traits, class Allocator>
void CEREAL_LOAD_FUNCTION_NAME(Reader& reader, std::basic_string<Char, Traits, Allocator>& text) {
  reader(text);
}

template <class T>
void CEREAL_SAVE_FUNCTION_NAME(Writer& writer, const cereal::NameValuePair<T>& named) {
  writer(named.value);
}
template <class T>
void CEREAL_LOAD_FUNCTION_NAME(Reader& reader, cereal::NameValuePair<T>& named) {
  reader(named.value);
}

template <class T>
void CEREAL_SAVE_FUNCTION_NAME(Writer& writer, const cereal::SizeTag<T>& tag) {
  writer.write_count(static_cast<std::uint64_t>(tag.size));
}
template <class T>
void CEREAL_LOAD_FUNCTION_NAME(Reader& reader, cereal::SizeTag<T>& tag) {
  Shape* shape = reader.shape();
  if (shape != nullptr) shape->text += "count ";
  tag.size = static_cast<std::remove_reference_t<T>>(
      shape != nullptr ? static_cast<std::size_t>(shape->next_flag()) : reader.read_count());
}

template <class T>
void CEREAL_SAVE_FUNCTION_NAME(Writer& writer, const cereal::BinaryData<T>& block) {
  writer.write_bytes(block.data, block.size);
}
template <class T>
void CEREAL_LOAD_FUNCTION_NAME(Reader& reader, cereal::BinaryData<T>& block) {
  if (reader.shape() == nullptr) return reader.read_bytes(block.data, block.size);
  reader.shape()->text.append(std::to_string(block.size)).append(" bytes ");
  if (block.size != 0) std::memset(static_cast<void*>(block.data), 0, block.size);
}

}  // namespace tuned::detail
