// Saving and loading a durable actor's object. Whether an actor is durable is known only at run
// time, so this is compiled for every class, and what cannot be saved is an error at run time.
#pragma once

#include <string_view>
#include <tuned/detail/values.hpp>
#include <type_traits>
#include <typeinfo>

namespace tuned::detail {

/// cereal stops the compiler at such a class, whose `save` may be meant for something else.
template <class T>
concept HasWritingSave = std::is_class_v<T> &&
                         (
                             requires(T& value, Writer& writer) { value.save(writer); } ||
                             requires(T& value, Writer& writer) { value.save(writer, 0U); }) &&
                         !requires(const T& value, Writer& writer) { value.save(writer); } &&
                         !requires(const T& value, Writer& writer) { value.save(writer, 0U); };

/// A state is loaded into an object that exists, so it needs no default constructor.
template <class T>
concept Savable =
    !std::is_const_v<T> && !HasWritingSave<T> && decltype(judge<T, Use::write>())::travels &&
    decltype(judge<T, Use::read>())::travels;

/// Stands between a class's `serialize`, `save` or `load` and a Writer or a Reader. It throws for a
/// member that cannot travel, where those would not compile.
template <class Archive>
class StateArchive {
 public:
  using is_loading = typename Archive::is_loading;  // NOLINT(*-identifier-naming): cereal's name.
  using is_saving = typename Archive::is_saving;    // NOLINT(*-identifier-naming)

  explicit StateArchive(Archive& archive) : archive_(archive) {}

  template <class... Values>
  StateArchive& operator()(Values&&... values) {
    (pass(values), ...);
    return *this;
  }
  template <class T>
  StateArchive& operator&(T&& value) {
    return (*this)(value);
  }
  template <class T>
  StateArchive& operator<<(T&& value) {
    return (*this)(value);
  }
  template <class T>
  StateArchive& operator>>(T&& value) {
    return (*this)(value);
  }

 private:
  template <class T>
  void pass(cereal::NameValuePair<T>& named) {
    pass(named.value);
  }
  template <class T>
  void pass(cereal::base_class<T>& base) {
    pass(*base.base_ptr);
  }
  template <class T>
  void pass(T& value) {
    using Value = std::conditional_t<is_saving::value, std::remove_const_t<T>, T>;
    if constexpr (is_cereal_wrapper<Value>) {
      archive_(value);
    } else if constexpr (!Savable<Value>) {
      throw_unsavable(typeid(T).name());
    } else {
      pass_savable<Value>(value);
    }
  }
  template <class Value, class T>
  void pass_savable(T& value) {
    if constexpr (uses<cereal::traits::has_member_serialize, Value>) {
      cereal::access::member_serialize(*this, const_cast<Value&>(value));  // NOLINT(*-const-cast)
    } else if constexpr (is_saving::value && uses<cereal::traits::has_member_save, Value>) {
      cereal::access::member_save(*this, value);
    } else if constexpr (is_loading::value && uses<cereal::traits::has_member_load, Value>) {
      cereal::access::member_load(*this, value);
    } else {
      archive_(value);
    }
  }

  /// Whether `Archive` would use that function of `T`, and it takes this archive too.
  template <template <class, class> class HasFunction, class T>
  static constexpr bool uses =
      std::conjunction_v<std::bool_constant<!HasCodec<T> && std::is_class_v<T>>,
                         HasFunction<T, Archive>, HasFunction<T, StateArchive>>;

  Archive& archive_;
};

template <class T>
[[gnu::visibility("hidden")]] void save_entry(void* self, Sink& state) {
  Writer writer(state);
  StateArchive<Writer> archive(writer);
  archive(*static_cast<T*>(self));
}

template <class T>
[[gnu::visibility("hidden")]] void load_entry(void* self, std::string_view state) {
  Reader reader(state, nullptr);
  StateArchive<Reader> archive(reader);
  archive(*static_cast<T*>(self));
  reader.expect_end();
}

template <class T>
[[gnu::visibility("hidden")]] StateEntries state_entries() {
  if constexpr (Savable<T>) {
    return {&save_entry<T>, &load_entry<T>};
  } else {
    return {};
  }
}

}  // namespace tuned::detail
