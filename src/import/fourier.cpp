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

constexpr int64_t longest_transform = int64_t{1} << 18;
// Primes up to this are radices too, and so is any whole length.
constexpr int64_t largest_radix = 64;
constexpr int64_t usual_radix = 32;
// Reversing the digits takes an axis for each, beside the batch.
constexpr size_t most_stages = max_rank - 1;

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

// [batch, first digit, ..., 2 * last digit] to [batch, 2, bins]. The first digit of a bin's number is its lowest.
Value in_natural_order(Value x) {
  Dims order = axes_between(0, x.rank());
  std::reverse(order.begin() + 1, order.end());
  return reshape(transpose(x, order), {x.size(0), 2, x.shape().slice(1, x.rank()).count() / 2});
}

// x is [batch, length, parts]. The transforms give [batch, 2, bins].
class CooleyTukey {
 public:
  CooleyTukey(Value x, bool is_inverse)
      : builder_(x.builder()), is_inverse_(is_inverse), length_(x.size(1)), x_(x), bins_(numbers(builder_, 1)) {}

  Value whole(const Dims& radices) {
    for (const int64_t radix : radices) add_stage(radix, numbers(builder_, radix));
    return in_natural_order(by_digits(radices));
  }

  // The first stage leaves out the bins that mirror others, and with them all their descendants. Those that are wanted
  // are the conjugates of bins of the upper half, which the last stage gives as a second side, from the top down.
  Value one_sided(const Dims& radices) {
    Dims digits = radices;
    digits[0] = radices[0] / 2 + 1;
    const int last = digits.rank() - 1;
    for (int i = 0; i < std::max(last, 1); ++i) add_stage(radices[i], numbers(builder_, digits[i]));
    if (last == 0) return in_natural_order(by_digits(digits));

    const int64_t half = ceil_div(radices[last], 2);
    const Value rising = numbers(builder_, half);
    add_stage(radices[last], concat(std::array{rising, static_cast<double>(radices[last] - 1) - rising}, 0), 2);
    digits[last] = 2 * half;
    const std::vector<Value> sides = split_evenly(by_digits(digits), -1, 2);
    const int64_t missing = radices[0] / 2;
    Value mirrored = slice(sides[1], 1, missing, missing, -1);
    for (int axis = 2; axis <= last; ++axis) mirrored = reversed(mirrored, axis);
    const Value lower = in_natural_order(concat(std::array{slice(sides[0], 1, 0, radices[0] - missing), mirrored}, 1));
    const int64_t wanted = length_ / 2 + 1;
    if (lower.size(2) >= wanted) return slice(lower, 2, 0, wanted);
    // The middle bin ends the second side of the first group.
    const Value middle = slice(squeeze(x_, {1}), 1, 3 * half - 1, 2, half);
    return concat(std::array{lower, unsqueeze(middle, {2})}, 2);
  }

 private:
  // Each bin gives a new one for each of `digits`. The last stage orders them by side, part and digit, so that each
  // part's bins lie together; the others by digit and part.
  void add_stage(int64_t radix, Value digits, int64_t sides = 1) {
    const int64_t batch = x_.size(0);
    const int64_t groups = bins_.count();
    const int64_t channels = x_.size(2);
    const Value bins = unsqueeze(bins_, {1}) + digits * static_cast<double>(span_);
    span_ *= radix;
    const int64_t offsets = length_ / span_;
    const Value laid_out =
        reshape(bins, offsets == 1 ? Dims{groups, sides, 1, -1, 1, 1} : Dims{groups, 1, -1, 1, 1, 1});
    const Value weights = stage_weights(laid_out, numbers(builder_, 2, offsets == 1 ? 3 : 2), radix, channels / groups);
    // Kernels work along rows of outputs, so the last stage takes the whole batch as one.
    const Value image =
        reshape(x_, offsets == 1 ? Dims{1, 1, batch * radix, channels} : Dims{1, batch, radix * offsets, channels});
    const Window window{WindowAxis{}, WindowAxis{.stride = offsets == 1 ? radix : 1, .dilation = offsets}};
    const int64_t outputs = 2 * bins.count();
    x_ = reshape(convolve(image, reshape(weights, {outputs, 1, radix, channels / groups}), Value(), window, groups),
                 {batch, offsets, outputs});
    bins_ = flat(bins);
  }

  // [groups, sides, two axes for `bin` and the output's `part`, radix, input parts].
  Value stage_weights(Value bin, Value part, int64_t radix, int64_t parts) const {
    const double turn = (is_inverse_ ? 2 : -2) * pi / static_cast<double>(span_);
    const Value quarters = numbers(builder_, parts) - part;
    const Value weights = apply(Op::cos, bin * numbers(builder_, radix, 1) * turn + quarters * (pi / 2));
    const Value conjugation = 1.0 - part * numbers(builder_, bin.size(1), 4) * 2.0;
    return cast(weights * (conjugation / static_cast<double>(is_inverse_ ? radix : 1)), DType::float32);
  }

  // The last stage's result as [batch, digits...], with both parts in the last.
  Value by_digits(Dims digits) const {
    digits.back() *= 2;
    digits.insert(0, x_.size(0));
    return reshape(x_, digits);
  }

  Builder& builder_;
  bool is_inverse_;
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
  const Dims radices(radices_of(length));
  CooleyTukey stages(x, kind == Spectrum::inverse);
  const Value bins =
      radices.rank() == 0
          ? chirp_transform(x, kind)
          : move_axis(kind == Spectrum::one_sided ? stages.one_sided(radices) : stages.whole(radices), 1, 2);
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
