// Has the built-in model read a digit from a camera's NV12 frame, in the camera's own memory:
//
//   feed_frame examples/digits/digits.onnx
#include <algorithm>
#include <iostream>
#include <span>
#include <tercel/tercel.hpp>
#include <vector>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: feed_frame digits.onnx\n";
    return 2;
  }
  // In place of a camera: a dark stroke on white, in rows that are longer than the picture is wide.
  constexpr int64_t height = 480;
  constexpr int64_t width = 640;
  constexpr int64_t stride = 704;
  std::vector<uint8_t> frame(height * 3 / 2 * stride, 128);
  for (int64_t y = 0; y < height; ++y) std::fill_n(&frame[y * stride], width, 235);
  for (int64_t y = 70; y < 410; ++y) std::fill_n(&frame[y * stride + 296], 48, 16);

  const tercel::ImageInput camera(tercel::Model::load(argv[1]), 0, {.format = tercel::PixelFormat::nv12});
  tercel::Session session(camera.model());
  // For the next frame, in another buffer, `replace_storage` on this tensor is enough.
  const tercel::TensorDesc rows{.type = tercel::DType::uint8, .shape = {height * 3 / 2, width}, .strides = {stride, 1}};
  session.bind_input("image", tercel::Tensor::import(tercel::Device::cpu(), rows, {frame.data(), frame.size()}));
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
