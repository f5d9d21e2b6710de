// How Eigen's dense types travel: the sizes that are not fixed, then the coefficients as stored.
#pragma once

#include <Eigen/Core>
#include <complex>
#include <concepts>
#include <cstddef>
#include <span>
#include <string>
#include <tuned/detail/arguments.hpp>
#include <type_traits>

namespace tuned::detail {

template <class Scalar>
inline constexpr bool is_plain_scalar = Plain<Scalar>;
template <std::floating_point Real>
inline constexpr bool is_plain_scalar<std::complex<Real>> = true;

/// Whether a type with that fixed size and that bound, either of which may be Dynamic, has room.
constexpr bool extent_fits(Eigen::Index extent, int fixed, int bound) {
  if (fixed != Eigen::Dynamic) return extent == fixed;
  return extent >= 0 && (bound == Eigen::Dynamic || extent <= bound);
}

template <class Dense>
struct DenseCodec {
  using Scalar = typename Dense::Scalar;
  using Parts = List<Scalar>;

  static void write(Writer& writer, const Dense& value) {
    if constexpr (Dense::RowsAtCompileTime == Eigen::Dynamic) writer(value.rows());
    if constexpr (Dense::ColsAtCompileTime == Eigen::Dynamic) writer(value.cols());
    const std::span<const Scalar> scalars(value.data(), static_cast<std::size_t>(value.size()));
    if constexpr (is_plain_scalar<Scalar>) {
      writer.write_bytes(scalars.data(), scalars.size_bytes());
    } else {
      for (const Scalar& scalar : scalars) writer.write_element(scalar);
    }
  }

  static void read(Reader& reader, Dense& value) {
    Eigen::Index rows = Dense::RowsAtCompileTime;
    Eigen::Index columns = Dense::ColsAtCompileTime;
    if (rows == Eigen::Dynamic) reader(rows);
    if (columns == Eigen::Dynamic) reader(columns);
    if (!fits(rows, columns)) throw_unreadable("a matrix has a size that its type cannot have");
    const auto room = static_cast<Eigen::Index>(reader.bytes_left() /
                                                (is_plain_scalar<Scalar> ? sizeof(Scalar) : 1));
    if (columns != 0 && rows > room / columns) throw_unreadable("a matrix exceeds its bytes");
    value.resize(rows, columns);
    const std::span<Scalar> scalars(value.data(), static_cast<std::size_t>(value.size()));
    if constexpr (is_plain_scalar<Scalar>) {
      reader.read_bytes(scalars.data(), scalars.size_bytes());
    } else {
      for (Scalar& scalar : scalars) reader.read_element(scalar);
    }
  }

  static std::string layout() {
    return (Dense::IsRowMajor ? "rows " : "columns ") + std::to_string(Dense::RowsAtCompileTime) +
           'x' + std::to_string(Dense::ColsAtCompileTime);
  }

  /// Eigen itself would abort at a wrong size, or with NDEBUG convert it to a wrong value.
  template <class Other>
  static Dense convert(const Eigen::EigenBase<Other>& argument) {
    // Eigen turns a row vector into a column vector, and back.
    constexpr bool is_turned = (Dense::RowsAtCompileTime == 1 && Other::ColsAtCompileTime == 1) ||
                               (Dense::ColsAtCompileTime == 1 && Other::RowsAtCompileTime == 1);
    const Eigen::Index rows = argument.rows();
    const Eigen::Index columns = argument.cols();
    if (fits(is_turned ? columns : rows, is_turned ? rows : columns)) return argument.derived();
    throw Error(ErrorCode::invalid_argument,
                "a matrix of " + std::to_string(rows) + " by " + std::to_string(columns) +
                    " does not fit its parameter's type. Pass one of the size that the type "
                    "fixes, or make the parameter's size dynamic.");
  }

 private:
  static bool fits(Eigen::Index rows, Eigen::Index columns) {
    return extent_fits(rows, Dense::RowsAtCompileTime, Dense::MaxRowsAtCompileTime) &&
           extent_fits(columns, Dense::ColsAtCompileTime, Dense::MaxColsAtCompileTime);
  }
};

template <class Scalar, int rows, int columns, int options, int max_rows, int max_columns>
struct Codec<Eigen::Matrix<Scalar, rows, columns, options, max_rows, max_columns>>
    : DenseCodec<Eigen::Matrix<Scalar, rows, columns, options, max_rows, max_columns>> {};
template <class Scalar, int rows, int columns, int options, int max_rows, int max_columns>
struct Codec<Eigen::Array<Scalar, rows, columns, options, max_rows, max_columns>>
    : DenseCodec<Eigen::Array<Scalar, rows, columns, options, max_rows, max_columns>> {};

// For `requires` only. A class such as VectorBlock gives its base's name as `Derived`, not its own.
template <class Derived>
void as_dense(const Eigen::DenseBase<Derived>*);
template <class Derived>
void as_owning(const Eigen::PlainObjectBase<Derived>*);

template <class T>
concept EigenExpression = requires(T* value) { detail::as_dense(value); } &&
                          !requires(T* value) { detail::as_owning(value); };

template <EigenExpression T>
inline constexpr bool is_expression<T> = true;

/// A constructor or a generic lambda gets an expression's value.
template <EigenExpression Arg>
struct Owner<Arg> {
  using Type = typename Arg::PlainObject;
};

// As a parameter, an Eigen::Ref to a constant is like a span: it views the worker's copy.
template <class Dense, int options, class Stride>
inline constexpr bool is_borrowed<Eigen::Ref<Dense, options, Stride>> = true;
template <class Dense, int options, class Stride>
inline constexpr bool is_writable_view<Eigen::Ref<Dense, options, Stride>> =
    !std::is_const_v<Dense>;
template <class Dense, int options, class Stride, bool is_constant>
class Slot<Eigen::Ref<const Dense, options, Stride>, is_constant> : public Slot<Dense, true> {};

}  // namespace tuned::detail
