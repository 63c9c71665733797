// TFLite and Circle files. A flatbuffer is full of offsets, so most mutations leave every byte where it is.
#include <cstring>

#include "exercise.hpp"
#include "support/random.hpp"

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most_size, unsigned seed) {
  tercel::test::Random random(seed);
  if (size < 16 || random.one_in(4)) return LLVMFuzzerMutate(data, size, most_size);
  if (random.one_in(5)) {
    // One size changes wherever it stands, so that operands still fit each other. Offsets are multiples of 4.
    const int32_t from = random.pick({2, 3, 5, 6, 7, 9, 10});
    const auto to = static_cast<int32_t>(tercel::test::awkward_number(random.below(1000)));
    for (uint8_t* word = data + 8; word + 4 <= data + size; word += 4) {
      if (std::memcmp(word, &from, 4) == 0 && !random.one_in(8)) std::memcpy(word, &to, 4);
    }
    return size;
  }
  const int64_t width = random.pick({1, 4, 4, 4, 4, 8});
  const int64_t step = std::min<int64_t>(width, 4);
  uint8_t* place = data + random.between(0, (static_cast<int64_t>(size) - width) / step) * step;
  int64_t number = 0;
  std::memcpy(&number, place, width);
  // Operators have codes up to about 210.
  number = random.pick(
      {tercel::test::awkward_number(random.below(1000)), tercel::test::awkward_number(random.below(1000)),
       static_cast<int64_t>(static_cast<uint64_t>(number) + random.between(-2, 2)), random.between(0, 215)});
  std::memcpy(place, &number, width);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tercel::test::exercise({data, size});
  return 0;
}
