// Sobol's sequence with the direction numbers of Joe and Kuo (2008), under Owen's nested uniform
// scrambling. A trial takes the point with its own id, so a continued search goes on in sequence.
#include <boost/random/sobol.hpp>

#include "tune/search/model/methods.hpp"
#include "tune/search/proposer.hpp"

namespace tuned::tune {
namespace detail {
namespace {

using Sequence = boost::random::sobol_engine<std::uint32_t, 32>;

/// Past this, the sequence has no direction numbers, and axes are drawn at random.
constexpr std::size_t max_axes = boost::random::default_sobol_table::max_dimension;
/// Enough to tell all the trials of an experiment apart. Further digits are random.
constexpr unsigned scrambled_digits = 24;

/// Each digit is flipped or not by a hash of those before it.
double scrambled(std::uint32_t fraction, std::uint64_t seed) {
  std::uint64_t digits = 0;
  const std::uint64_t marked = (std::uint64_t{1} << 32U) | fraction;
  for (unsigned place = 32; place > 32 - scrambled_digits; --place) {
    digits = digits * 2 + (((marked >> (place - 1)) ^ Draws::mix(seed + (marked >> place))) & 1U);
  }
  const double rest = static_cast<double>(Draws::mix(~seed + marked) >> 40U) * 0x1p-24;
  return std::ldexp(static_cast<double>(digits) + rest, -static_cast<int>(scrambled_digits));
}

class Sobol final : public Method {
 public:
  Sobol(const Setup& setup, const Encoding& encoding)
      : seed_(Draws::mix(setup.seed)),
        grid_size_(static_cast<std::uint32_t>(
            std::min(Combinations::of_grids(setup.space).size(), max_trials()))),
        sequence_(std::clamp<std::size_t>(encoding.size(), 1, max_axes)) {}

  std::optional<Point> answer(SuggestContext& context) override {
    const auto index = static_cast<std::uint32_t>(context.trial_id()) / grid_size_;
    // A sequence for each combination of the grid: every second point of one fills only half.
    const std::uint64_t seed =
        Draws::mix(seed_ + static_cast<std::uint32_t>(context.trial_id()) % grid_size_);
    if (index > 0) sequence_.seed(index - 1);  // Boost leaves out the first point, the origin.
    Point point(context.encoding().size(), idle);
    for (std::size_t axis = 0; axis < std::min(point.size(), max_axes); ++axis) {
      const double unit = scrambled(index > 0 ? sequence_() : 0, Draws::mix(seed + axis));
      point[axis] = context.encoding()[axis].from_unit(unit);
    }
    context.settle(point);
    return context.allows(point) ? std::optional(std::move(point)) : std::nullopt;
  }

 private:
  std::uint64_t seed_;
  std::uint32_t grid_size_;
  Sequence sequence_;
};

}  // namespace

std::unique_ptr<Method> sobol_method(const Setup& setup, const Encoding& encoding) {
  return std::make_unique<Sobol>(setup, encoding);
}

}  // namespace detail

MakeSearcher sobol() {
  return [](const Setup& setup) { return detail::searcher_by(setup, 0, {}); };
}

}  // namespace tuned::tune
