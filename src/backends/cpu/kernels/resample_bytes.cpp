#include "backends/cpu/kernels/elements.hpp"
#include "backends/cpu/kernels/entries.hpp"

namespace tercel::cpu::TERCEL_ISA {

void resample_bytes(const ByteResampleArgs& shared_args) {
  const ByteResampleArgs args = shared_args;  // a copy, which the stores cannot alias
  const hn::Full128<uint8_t> bytes;
  _Pragma("GCC unroll 4") for (int64_t index = 0; index < args.pick_count; ++index) {
    const BytePick& pick = args.picks[index];
    const auto picked = hn::TableLookupBytes(hn::LoadU(bytes, args.row + pick.from), hn::LoadU(bytes, pick.order));
    hn::StoreU(picked, bytes, args.scratch + index * args.pick_bytes);
  }
  const hn::Rebind<uint16_t, decltype(floats)> words;
  for_each_vector(args.elements, [&](int64_t element, const auto& used) TERCEL_INLINE_LAMBDA {
    const auto* pairs = reinterpret_cast<const uint16_t*>(args.scratch) + element;
    const float* weights = args.weights + element;
    Vec sum = zero();
    for (int64_t pair = 0; pair < args.pairs; ++pair, pairs += args.elements, weights += 2 * args.elements) {
      const Ints both = hn::PromoteTo(ints, used.load(words, pairs));
      sum = sum + hn::ConvertTo(floats, both & hn::Set(ints, 0xFF)) * used.load(weights);
      sum = sum + hn::ConvertTo(floats, hn::ShiftRight<8>(both)) * used.load(weights + args.elements);
    }
    used.store(sum, args.output + element);
  });
}

}  // namespace tercel::cpu::TERCEL_ISA
