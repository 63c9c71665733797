// Draws a 1 into memory of its own, and has the built-in model read it there:
//
//   read_digit examples/digits/digits.onnx
#include <algorithm>
#include <iostream>
#include <span>
#include <tercel/tercel.hpp>
#include <vector>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: read_digit digits.onnx\n";
    return 2;
  }
  constexpr int64_t size = 28;
  std::vector<float> pixels(size * size, 255);
  for (int64_t y = 4; y < 24; ++y) std::fill_n(&pixels[y * size + 13], 2, 0);

  tercel::Session session(tercel::Model::load(argv[1]));
  session.bind_input("image", tercel::Tensor::import(tercel::Device::cpu(), {.shape = {1, 1, size, size}},
                                                     {pixels.data(), pixels.size() * sizeof(float)}));
  session.run();

  const tercel::Tensor& output = session.output("probabilities");
  const tercel::Mapping mapping = output.map(tercel::Access::read);
  const std::span probabilities(mapping.data<float>(), output.shape().count());
  const auto best = std::ranges::max_element(probabilities);
  std::cout << "digit " << best - probabilities.begin() << " with probability " << *best << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
