// Cooley-Tukey by decimation in time. After stages whose radices multiply to `span`, the signal is [batch, length /
// span, bins * 2]: for each offset, the spectrum of the `span` samples that lie evenly apart from there. A stage is a
// convolution with a group for each bin, and its weights hold the twiddles. All tables are arithmetic on constants, so
// they are lazy and interned.
#include "import/fourier.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>
#include <vector>

#include "base/arithmetic.hpp"
#include "import/numbers.hpp"
#include "import/rearrange.hpp"

namespace tercel {
namespace {

using std::numbers::pi;

constexpr int64_t longest_transform = int64_t{1} << 20;
// Primes up to this are radices too, and so is any whole length.
constexpr int64_t largest_radix = 64;
constexpr int64_t usual_radix = 32;
// Reversing the digits takes an axis for each, beside the batch and the parts.
constexpr size_t most_stages = max_rank - 2;

// Few and even factors of `length`, largest first. None if it has no such factors.
std::vector<int64_t> radices_of(int64_t length) {
  if (length <= largest_radix) return {length};
  std::vector<int64_t> primes;
  for (int64_t prime = 2; prime <= largest_radix; ++prime) {
    for (; length % prime == 0; length /= prime) primes.insert(primes.begin(), prime);
  }
  for (size_t stages = 2; length == 1 && stages <= most_stages; ++stages) {
    std::vector<int64_t> radices(stages, 1);
    for (const int64_t prime : primes) *std::ranges::min_element(radices) *= prime;
    std::ranges::sort(radices, std::greater());
    const auto fits = [&](int64_t radix) { return radix <= usual_radix || std::ranges::count(primes, radix) > 0; };
    if (std::ranges::all_of(radices, fits)) return radices;
  }
  return {};
}

// float64 0, 1 and so on, along the axis that has `later_axes` after it.
Value numbers(Builder& builder, int64_t count, int later_axes = 0) {
  return extend_rank(counting(builder, count, DType::float64), later_axes + 1);
}

// x is [batch, length, parts].
class CooleyTukey {
 public:
  CooleyTukey(Value x, Spectrum kind)
      : builder_(x.builder()), kind_(kind), length_(x.size(1)), x_(x), bins_(numbers(builder_, 1)) {}

  // Gives [batch, 2, bins].
  Value transform(const std::vector<int64_t>& radices) {
    // The first stage of a real signal leaves out the bins that mirror others, and so all their descendants.
    Dims digits(radices);
    if (kind_ == Spectrum::one_sided) digits[0] = digits[0] / 2 + 1;
    for (int i = 0; i < digits.rank(); ++i) add_stage(radices[i], digits[i]);
    Dims shape = digits;
    shape.insert(0, x_.size(0));
    shape.insert(digits.rank(), 2);
    Dims order{0, digits.rank(), digits.rank() + 1};
    for (int axis = digits.rank() - 1; axis > 0; --axis) order.push_back(axis);
    const Value rows = reshape(transpose(reshape(x_, shape), order), {shape[0], 2, length_ / radices[0], digits[0]});
    return kind_ == Spectrum::one_sided ? with_mirrored_bins(rows, radices[0]) : reshape(rows, {shape[0], 2, length_});
  }

 private:
  // Each bin gives `count` new ones, of the `radix` that there are.
  void add_stage(int64_t radix, int64_t count) {
    const int64_t groups = bins_.count();
    const int64_t parts = x_.size(-1) / groups;
    const Value bins = unsqueeze(bins_, {1}) + numbers(builder_, count) * static_cast<double>(span_);
    span_ *= radix;
    const Value weights = reshape(stage_weights(bins, radix, parts), {groups * count * 2, radix, 1, parts});
    x_ =
        convolve(reshape(x_, {x_.size(0), radix, length_ / span_, groups * parts}), weights, Value(), Window{}, groups);
    bins_ = reshape(bins, {groups * count});
  }

  // [groups, count, output part, radix, input part]. The last stage has the output's part before the count, so that
  // each part's bins lie together.
  Value stage_weights(Value bins, int64_t radix, int64_t parts) const {
    const Value bin = extend_rank(bins, 5);
    const Value part = numbers(builder_, 2, 2);
    const double turn = (kind_ == Spectrum::inverse ? 2 : -2) * pi / static_cast<double>(span_);
    const Value quarters = numbers(builder_, parts) - part;
    Value weights = apply(Op::cos, bin * numbers(builder_, radix, 1) * turn + quarters * (pi / 2));
    if (span_ < length_) return cast(weights, DType::float32);
    if (kind_ == Spectrum::inverse) weights = weights / static_cast<double>(length_);
    // A bin of the upper half is conjugated, which makes it its mirror image in the lower.
    if (kind_ == Spectrum::one_sided) {
      weights = weights * select(less(static_cast<double>(length_), bin * 2.0), 1.0 - part * 2.0, 1.0);
    }
    return move_axis(cast(weights, DType::float32), 2, 1);
  }

  // `rows` is [batch, 2, length / radix, radix / 2 + 1]: the start of each row of `radix` bins.
  Value with_mirrored_bins(Value rows, int64_t radix) const {
    const int64_t wanted = length_ / 2 + 1;
    if (radix == length_) return reshape(rows, {rows.size(0), 2, wanted});
    const int64_t height = ceil_div(wanted, radix);
    const int64_t missing = radix - rows.size(3);
    const Value ends = slice(slice(reversed(rows, 2), 2, 0, height), 3, missing, missing, -1);
    const Value whole = concat(std::array{slice(rows, 2, 0, height), ends}, 3);
    return slice(reshape(whole, {rows.size(0), 2, height * radix}), 2, 0, wanted);
  }

  Builder& builder_;
  Spectrum kind_;
  int64_t length_;
  Value x_;
  // The number of the bin that each group of channels holds.
  Value bins_;
  int64_t span_ = 1;
};

Value with_length(Value signal, int64_t length) {
  const Dims none = Dims::filled(signal.rank(), 0);
  Dims after = none;
  after[signal.rank() - 2] = length - signal.size(-2);
  return pad(signal, none, after, 0.0);
}

// b is complex.
Value complex_product(Value a, Value b) {
  if (a.size(-1) == 1) return a * b;
  return complex_of(real_part(a) * real_part(b) - imaginary_part(a) * imaginary_part(b),
                    real_part(a) * imaginary_part(b) + imaginary_part(a) * real_part(b));
}

Value transform(Value signal, int64_t length, Spectrum kind);

// Bluestein's way, for any length: since 2nk = n^2 + k^2 - (k - n)^2, the transform is a convolution with a chirp.
Value chirp_transform(Value x, Spectrum kind) {
  const int64_t length = x.size(1);
  const auto chirp = [&](Value n, double sign) {
    const Value angle =
        apply(Op::remainder, n * n, 2.0 * static_cast<double>(length)) * (sign * pi / static_cast<double>(length));
    return cast(complex_of(apply(Op::cos, angle), apply(Op::sin, angle)), DType::float32);
  };
  const double sign = kind == Spectrum::inverse ? 1 : -1;
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
  const Value n = numbers(x.builder(), padded);
  const Value filter = transform(chirp(min(n, static_cast<double>(padded) - n), -sign), padded, Spectrum::whole);
  const Value twist = chirp(numbers(x.builder(), length), sign);
  const Value spectrum = complex_product(transform(complex_product(x, twist), padded, Spectrum::whole), filter);
  const int64_t wanted = kind == Spectrum::one_sided ? length / 2 + 1 : length;
  const Value last_twist = kind == Spectrum::inverse ? twist / static_cast<double>(length) : twist;
  return complex_product(with_length(transform(spectrum, padded, Spectrum::inverse), wanted),
                         with_length(last_twist, wanted));
}

Value transform(Value signal, int64_t length, Spectrum kind) {
  Dims shape = signal.shape().slice(0, signal.rank() - 2);
  const Value x = reshape(with_length(signal, length), {shape.count(), length, signal.size(-1)});
  const std::vector<int64_t> radices = radices_of(length);
  const Value bins =
      radices.empty() ? chirp_transform(x, kind) : move_axis(CooleyTukey(x, kind).transform(radices), 1, 2);
  shape.push_back(bins.size(1));
  shape.push_back(2);
  return reshape(bins, shape);
}

void check(Value signal, int64_t length) {
  if (signal.type() != DType::float32) unsupported("a Fourier transform takes float32, not ", signal.type());
  if (signal.rank() < 2 || signal.size(-1) < 1 || signal.size(-1) > 2) {
    invalid_model("expected a signal whose last axis has 1 or 2 parts, got ", signal.shape());
  }
  if (length < 1) invalid_model("the transform's length ", length, " is not positive");
  if (length > longest_transform) unsupported("a transform of ", length, " is longer than ", longest_transform);
}

}  // namespace

Value fourier_transform(Value signal, int64_t length, Spectrum kind) {
  check(signal, length);
  if (kind == Spectrum::one_sided && signal.size(-1) != 1) invalid_model("only a real signal has a one-sided spectrum");
  return transform(signal, length, kind);
}

Value real_signal(Value spectrum, int64_t length) {
  check(spectrum, length);
  // A bin and its mirror image give the same real part.
  const Value bin = numbers(spectrum.builder(), length / 2 + 1, 1);
  const Value has_image = cast(apply(Op::remainder, bin * 2.0, static_cast<double>(length)), DType::boolean);
  const Value folded = with_length(spectrum, bin.count()) * (cast(has_image, DType::float32) + 1.0);
  return slice(transform(folded, length, Spectrum::inverse), -1, 0, 1);
}

Value real_part(Value x) { return squeeze(slice(x, -1, 0, 1), {-1}); }

Value imaginary_part(Value x) { return squeeze(slice(x, -1, 1, 1), {-1}); }

Value complex_of(Value real, Value imaginary) {
  return concat(std::array{unsqueeze(real, {-1}), unsqueeze(imaginary, {-1})}, -1);
}

}  // namespace tercel
