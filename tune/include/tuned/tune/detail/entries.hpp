// From a user's function or class to the code that a worker runs.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <filesystem>
#include <tuned/tune/detail/shared.hpp>
#include <type_traits>
#include <utility>

namespace tuned::tune::detail {

template <class F>
struct AsFunction {
  /// A generic lambda would take a view where its author expects the vector.
  static constexpr bool may_view =
      tuned::detail::FunctionPointer<F> || tuned::detail::HasOneSignature<F>;
  template <class... Forms>
  static constexpr bool accepts = std::is_invocable_v<F&, Trial&, Forms...>;
};

template <class T>
struct AsClass {
  static constexpr bool may_view = true;
  template <class... Forms>
  static constexpr bool accepts = std::is_constructible_v<T, Trial&, Forms...>;
};

template <class T>
concept Saves = requires(T& model, const std::filesystem::path& folder) { model.save(folder); };
template <class T>
concept Loads = requires(T& model, const std::filesystem::path& folder) { model.load(folder); };

/// Calls `use` with each shared value in its form.
template <class... Forms, class Use>
[[gnu::visibility("hidden")]] void with_shared(List<Forms...> /*forms*/,
                                               std::span<const Object> shared, const Use& use) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    use(detail::receive<Forms>(shared[I])...);
  }(std::index_sequence_for<Forms...>{});
}

// Entries are hidden so that, with two versions of a module loaded, each names its own code.

template <class F, class Forms>
[[gnu::visibility("hidden")]] void function_entry(
    Trial& trial, [[maybe_unused]] tuned::detail::AnyFunction target,
    std::span<const Object> shared) {
  F function = [&] {
    if constexpr (tuned::detail::FunctionPointer<F>) {
      return reinterpret_cast<F>(target);  // NOLINT(*-reinterpret-cast): the type that it had.
    } else {
      return std::bit_cast<F>(std::array<char, sizeof(F)>{});
    }
  }();
  detail::with_shared(Forms{}, shared, [&](auto&&... values) {
    using Result = decltype(function(trial, std::forward<decltype(values)>(values)...));
    if constexpr (std::is_void_v<Result>) {
      function(trial, std::forward<decltype(values)>(values)...);
    } else if constexpr (std::is_convertible_v<Result, double>) {
      report_result(
          trial, static_cast<double>(function(trial, std::forward<decltype(values)>(values)...)));
    } else {
      static_assert(std::is_convertible_v<Result, Metrics>,
                    "tuned: a trainable function returns nothing, a double or tune::Metrics.");
      report_result(trial, function(trial, std::forward<decltype(values)>(values)...));
    }
  });
}

template <class T, class Forms>
[[gnu::visibility("hidden")]] void class_entry(Trial& trial, tuned::detail::AnyFunction /*target*/,
                                               std::span<const Object> shared) {
  detail::with_shared(Forms{}, shared, [&](auto&&... values) {
    // On the heap, since a model may hold more than a stack does.
    const auto model = std::make_unique<T>(trial, std::forward<decltype(values)>(values)...);
    Trial::Save save;
    if constexpr (Saves<T>)
      save = [&](const std::filesystem::path& folder) { model->save(folder); };
    if constexpr (Loads<T>) {
      if (const auto folder = trial.checkpoint()) model->load(*folder);
    }
    const auto step = [&]() -> Metrics { return model->step(); };
    report_steps(trial, step, save);
  });
}

template <class F, class... Shared>
Recipe function_recipe([[maybe_unused]] const F& function, const Shared&... shared) {
  if constexpr (!tuned::detail::FunctionPointer<F> && !tuned::detail::Stateless<F>) {
    static_assert(std::is_void_v<F>,
                  "tuned: a trainable must be a function or a lambda without captures, since it "
                  "runs in another process. Pass what it needs to trainable() as shared values.");
  } else if constexpr ((tuned::detail::check_travels<Stored<Shared>>() && ...)) {
    using Forms = typename Fit<AsFunction<F>, List<>, List<Stored<Shared>...>>::Type;
    static_assert(!std::same_as<Forms, NoFit>,
                  "tuned: a trainable function takes tune::Trial&, and then a const reference for "
                  "each shared value that was passed to trainable().");
    if constexpr (!std::same_as<Forms, NoFit>) {
      Recipe recipe{&function_entry<F, Forms>, nullptr, {detail::share(shared)...}};
      if constexpr (tuned::detail::FunctionPointer<F>) {
        if (function == nullptr) return {};
        recipe.target = tuned::detail::target_of(function);
      }
      return recipe;
    }
  }
  return {};
}

template <class T, class... Shared>
Recipe class_recipe(const Shared&... shared) {
  if constexpr ((tuned::detail::check_travels<Stored<Shared>>() && ...)) {
    using Forms = typename Fit<AsClass<T>, List<>, List<Stored<Shared>...>>::Type;
    static_assert(
        !std::same_as<Forms, NoFit>,
        "tuned: the constructor of a trainable class takes tune::Trial&, and then a const "
        "reference for each shared value that was passed to trainable().");
    if constexpr (!std::same_as<Forms, NoFit>) {
      return {&class_entry<T, Forms>, nullptr, {detail::share(shared)...}, {.restores = Loads<T>}};
    }
  }
  return {};
}

}  // namespace tuned::tune::detail
