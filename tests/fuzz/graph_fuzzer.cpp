// Well-formed graphs for the differential test. An input is a list of 32-bit words: the family, the seed of the first
// tensor, and then a seed for each move. A mutation so replaces, adds or drops one move, and leaves the others.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "differential/check_graph.hpp"
#include "differential/random_graph.hpp"

namespace {

std::vector<uint32_t> words_of(const uint8_t* data, size_t size) {
  std::vector<uint32_t> words(std::clamp<size_t>(size / 4, 3, 12));
  std::copy_n(data, std::min(size, 4 * words.size()), reinterpret_cast<uint8_t*>(words.data()));
  return words;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most_size, unsigned seed) {
  tercel::test::Random random(seed);
  std::vector<uint32_t> words = words_of(data, size);
  auto place = words.begin() + random.below(std::ssize(words));
  if (place >= words.begin() + 2 && random.one_in(2)) place = words.insert(place, 0);
  *place = random.between(0, UINT32_MAX);
  if (random.one_in(4)) words.erase(words.begin() + random.between(2, std::ssize(words) - 1));
  size = std::min(4 * words.size(), most_size);
  std::memcpy(data, words.data(), size);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tercel;
  static const std::vector<std::string> families = test::graph_families();
  const std::vector<uint32_t> words = words_of(data, size);
  const std::string& family = families[words[0] % families.size()];
  test::Sketch sketch(words[1]);
  test::draw_graph(family, sketch, std::span(words).subspan(2));
  const auto settings = [](const Model& /*model*/, test::Random& random) {
    return std::vector{SessionOptions{Device::cpu(), random.pick({1, 2, 3}), Precision::exact}};
  };
  test::check_graph(family, sketch, settings, test::exact_tolerance);
  if (testing::Test::HasFailure()) std::abort();
  return 0;
}
