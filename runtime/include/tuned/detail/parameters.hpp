// How one argument reaches one parameter. The bytes depend on the parameter's type alone: a flag,
// then either the value or the Ref that stands for it.
#pragma once

#include <concepts>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuned/detail/values.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace tuned::detail {

template <class T>
struct RefTraits {
  using Unwrapped = T;
};
template <class T>
struct RefTraits<Ref<T>> {
  using Unwrapped = T;
};
/// The type of an argument's value: `T` for a `Ref<T>`.
template <class Arg>
using Unwrapped = typename RefTraits<std::remove_cvref_t<Arg>>::Unwrapped;
template <class Arg>
concept IsRef = !std::same_as<Unwrapped<Arg>, std::remove_cvref_t<Arg>>;

/// Holds the argument for a parameter of type `Value` in the worker while the function runs.
/// `Stored` is the type whose Ref may stand for it; `is_constant` says that it is a `const&`.
template <class Value, bool is_constant>
class Slot {
 public:
  using Stored = Value;

  static void write(Writer& writer, const Value& value) { writer(value); }
  template <class Arg>
    requires requires(const Arg& argument) { Codec<Value>::convert(argument); }
  static void write(Writer& writer, const Arg& argument) {
    writer(Codec<Value>::convert(argument));
  }
  void read(Reader& reader) { reader(value_); }
  void read(ObjectHandle& object, Connection* connection) {
    if constexpr (is_constant) {
      shared_ = &decoded<Value>(object).value;
    } else {
      Reader reader(object_bytes(object), connection);
      reader(value_);
      reader.expect_end();
    }
  }
  decltype(auto) get() {
    if constexpr (is_constant) {
      return shared_ != nullptr ? *shared_ : std::as_const(value_);
    } else {
      return std::move(value_);
    }
  }

 private:
  Value value_ = Value();
  const Value* shared_ = nullptr;
};

template <class Char, class Traits, bool is_constant>
class Slot<std::basic_string_view<Char, Traits>, is_constant> {
 public:
  using Value = std::basic_string_view<Char, Traits>;
  using Stored = std::basic_string<Char, Traits>;

  static void write(Writer& writer, Value text) { write_span<Char>(writer, text); }
  void read(Reader& reader) {
    reader(copy_);
    view_ = copy_;
  }
  void read(ObjectHandle& object, Connection* /*connection*/) {
    const std::span<const Char> text = view_block<Char>(object);
    view_ = {text.data(), text.size()};
  }
  Value get() { return view_; }

 private:
  Stored copy_;
  Value view_;
};

template <class E, std::size_t Extent, bool is_constant>
class Slot<std::span<const E, Extent>, is_constant> {
 public:
  using Value = std::span<const E, Extent>;
  using Stored = std::vector<E>;

  static void write(Writer& writer, Value elements) { write_span<E>(writer, elements); }
  void read(Reader& reader) {
    if constexpr (std::same_as<E, bool>) {
      const std::size_t count = reader.read_count();
      copy_ = std::make_unique<Bools>(count);
      for (std::size_t i = 0; i < count; ++i) reader(copy_[i]);
      view_ = {copy_.get(), count};
    } else {
      reader(copy_);
      view_ = copy_;
    }
  }
  void read(ObjectHandle& object, Connection* connection) {
    if constexpr (Plain<E>) {
      view_ = view_block<E>(object);
    } else if constexpr (std::same_as<E, bool>) {
      Reader reader(object_bytes(object), connection);
      read(reader);
      reader.expect_end();
    } else {
      view_ = decoded<Stored>(object).value;
    }
  }
  Value get() {
    if (Extent != std::dynamic_extent && view_.size() != Extent) {
      throw_unreadable("a span of fixed size got another number of elements");
    }
    return Value(view_.data(), view_.size());
  }

 private:
  using Bools = bool[];  // A std::vector<bool> holds no bools to span.
  std::conditional_t<std::same_as<E, bool>, std::unique_ptr<Bools>, Stored> copy_;
  std::span<const E> view_;
};

template <class Parameter>
using SlotFor = Slot<std::remove_cvref_t<Parameter>, std::is_lvalue_reference_v<Parameter>>;

template <class T>
inline constexpr bool is_writable_view = std::is_pointer_v<T>;
template <class E, std::size_t Extent>
inline constexpr bool is_writable_view<std::span<E, Extent>> = !std::is_const_v<E>;

template <class Parameter>
concept Output =
    is_writable_view<std::remove_cvref_t<Parameter>> ||
    (std::is_lvalue_reference_v<Parameter> && !std::is_const_v<std::remove_reference_t<Parameter>>);

template <class Parameter>
constexpr void explain_output() {
  static_assert(is_allowed<Parameter>,
                "tuned: a remote function cannot have an output parameter (a non-const reference, "
                "a pointer or a writable span), because the caller is in another process. Take a "
                "value or a const reference, and return what changed.");
}

template <class Parameter>
consteval bool check_parameter() {
  if constexpr (Output<Parameter>) {
    explain_output<Parameter>();
    return false;
  } else if constexpr (is_borrowed<std::remove_cvref_t<Parameter>>) {
    return check_travels<typename SlotFor<Parameter>::Stored>();
  } else {
    return check_travels<std::remove_cvref_t<Parameter>>();
  }
}

template <class Arg, class Parameter>
concept StandsFor =
    std::same_as<std::remove_cvref_t<Arg>, Ref<typename SlotFor<Parameter>::Stored>>;

template <class Arg, class Parameter>
concept Converts = std::is_convertible_v<Arg, const std::remove_cvref_t<Parameter>&>;

template <class Arg, class Parameter>
concept Fits = StandsFor<Arg, Parameter> || Converts<Arg, Parameter> ||
               Converts<const Unwrapped<Arg>&, Parameter>;

template <class Parameter, class Arg>
void write_argument(Writer& writer, Arg&& argument) {
  using Value = std::remove_cvref_t<Parameter>;
  if constexpr (StandsFor<Arg, Parameter>) {
    writer(true);
    writer.write_handle(use(Access::of(argument), "Ref"));
    add_input(writer.sink(), *Access::of(argument));
  } else if constexpr (IsRef<Arg> && !Converts<Arg, Parameter>) {
    write_argument<Parameter>(writer, argument.get());
  } else if constexpr (std::is_arithmetic_v<Value>) {
    writer(false, static_cast<Value>(argument));  // The cast spares `1` a warning as a size_t.
  } else if constexpr (Converts<Arg, Parameter>) {
    writer(false);
    SlotFor<Parameter>::write(writer, std::forward<Arg>(argument));
  } else {
    writer(false);
    SlotFor<Parameter>::write(writer, std::as_const(argument));
  }
}

}  // namespace tuned::detail
