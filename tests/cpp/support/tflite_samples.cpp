// A FlatBuffer's offsets are relative, so each object is a string of whole words that may lie anywhere.
#include <map>
#include <variant>

#include "support/sample_files.hpp"

namespace tercel::test {
namespace {

using Object = std::string;
using Integers = std::vector<int>;
// By slot.
using Fields = std::map<int, std::variant<int, Object>>;

std::string word(int64_t value) { return bytes_of<int32_t>({static_cast<int32_t>(value)}); }
std::string padded(const std::string& bytes) { return bytes + std::string(4 - bytes.size() % 4, '\0'); }
Object string(const std::string& bytes) { return word(std::ssize(bytes)) + padded(bytes); }

template <class T>
Object list(const std::vector<T>& values) {
  return word(std::ssize(values)) + bytes_of(values);
}

// Puts `object` at the end of `parent`, and its offset `at` a word there.
void attach(Object& parent, size_t at, const Object& object) {
  parent.replace(at, 4, word(std::ssize(parent) - static_cast<int64_t>(at))) += object;
}

Object tables(const std::vector<Object>& all) {
  Object result = list(Integers(all.size()));
  for (size_t i = 0; i < all.size(); ++i) attach(result, 4 + 4 * i, all[i]);
  return result;
}

Object table(const Fields& fields) {
  const int slots = fields.empty() ? 0 : fields.rbegin()->first + 1;
  std::vector<uint16_t> places(2 + slots);
  places[0] = 2 * places.size();
  places[1] = 4 + 4 * slots;
  for (const auto& [slot, value] : fields) places[2 + slot] = 4 + 4 * slot;
  Object result = word(-places[1]) + bytes_of(Integers(slots)) + padded(bytes_of(places));
  for (const auto& [slot, value] : fields) {
    if (const int* number = std::get_if<int>(&value)) result.replace(places[2 + slot], 4, word(*number));
    if (const Object* object = std::get_if<Object>(&value)) attach(result, places[2 + slot], *object);
  }
  return result;
}

enum Type : uint8_t { float32 = 0, int32 = 2, boolean = 6, int8 = 9, resource = 13 };
enum Code : uint8_t {
  add = 0,
  conv = 3,
  dequantize = 6,
  logistic = 14,
  less = 58,
  reduce_max = 82,
  quantize = 114,
  loop = 119,
  handle = 142,
  read = 143,
  assign = 144
};

// Writes one subgraph after another. Their tensors are given by number.
class Writer {
 public:
  int tensor(Type type, const Integers& shape = {}, const std::string& data = "", float scale = 0) {
    Integers saved = shape;
    for (int& size : saved) size = std::abs(size);
    Fields fields{{0, list(saved)}, {1, type}, {3, string(std::to_string(tensors_.size()))}, {7, list(shape)}};
    if (scale > 0) fields[4] = table({{2, list<float>({scale})}, {3, list<int64_t>({0})}});
    if (!data.empty()) fields[2] = append(buffers_, table({{0, string(data)}}));
    return append(tensors_, table(fields));
  }
  int image(Type type = float32) { return tensor(type, {1, 4, -1, 4}, "", type == int8 ? 0.01F : 0); }
  int maximum(int x) {
    return apply(reduce_max, {x, tensor(int32, {4}, bytes_of<int>({0, 1, 2, 3}))}, tensor(float32));
  }

  // A `result` of -1 is none.
  int apply(Code code, const Integers& inputs, int result, int options_type = 0, const Fields& options = {}) {
    Fields fields{{0, append(codes_, table({{0, std::min<int>(code, 127)}, {3, code}}))},
                  {1, list(inputs)},
                  {2, list(Integers(result < 0 ? 0 : 1, result))}};
    if (options_type != 0) fields.insert({{3, options_type}, {4, table(options)}});
    append(operators_, table(fields));
    return result;
  }

  // Its first tensor is its input.
  void end_graph(int output) {
    append(graphs_,
           table({{0, tables(tensors_)}, {1, list<int>({0})}, {2, list<int>({output})}, {3, tables(operators_)}}));
    tensors_ = operators_ = {};
  }

  std::string file() const {
    return word(8) + "TFL3" + table({{0, 3}, {1, tables(codes_)}, {2, tables(graphs_)}, {4, tables(buffers_)}});
  }

 private:
  static int append(std::vector<Object>& all, const Object& one) {
    all.push_back(one);
    return static_cast<int>(all.size()) - 1;
  }

  std::vector<Object> codes_, graphs_, tensors_, operators_;
  std::vector<Object> buffers_{table({})};
};

int convolved(Writer& writer, int x, Type type, int weights, int bias) {
  return writer.apply(conv, {x, weights, bias}, writer.image(type), 1, {{1, 1}, {2, 1}});
}

std::string with_floats() {
  Writer writer;
  const int x = writer.image();
  const int weights = writer.tensor(float32, {4, 3, 3, 4}, sample_weights(144, 0.03F));
  const int y = convolved(writer, x, float32, weights, writer.tensor(float32, {4}, sample_weights(4, 0.1F)));
  writer.end_graph(writer.apply(logistic, {y}, writer.image()));
  return writer.file();
}

std::string with_integers() {
  Writer writer;
  const int x = writer.image();
  const int q = writer.apply(quantize, {x}, writer.image(int8));
  const int weights = writer.tensor(int8, {4, 3, 3, 4}, sample_weights<int8_t>(144, 9), 0.001F);
  const int y = convolved(writer, q, int8, weights, writer.tensor(int32, {4}, sample_weights(4, 100), 1e-5F));
  writer.end_graph(writer.apply(dequantize, {y}, writer.image()));
  return writer.file();
}

// Doubles its input until an element reaches 5.
std::string with_loop() {
  Writer writer;
  const int x = writer.image();
  writer.end_graph(writer.apply(loop, {x}, writer.image(), 93, {{0, 1}, {1, 2}}));
  const Integers operands{writer.maximum(writer.image()), writer.tensor(float32, {}, bytes_of<float>({5}))};
  writer.end_graph(writer.apply(less, operands, writer.tensor(boolean)));
  const int carried = writer.image();
  writer.end_graph(writer.apply(add, {carried, carried}, writer.image()));
  return writer.file();
}

// Adds up each run's largest element.
std::string with_state() {
  Writer writer;
  const int largest = writer.maximum(writer.image());
  const int variable = writer.apply(handle, {}, writer.tensor(resource), 111, {{1, string("sum")}});
  const int before = writer.apply(read, {variable}, writer.tensor(float32));
  const int sum = writer.apply(add, {before, largest}, writer.tensor(float32));
  writer.apply(assign, {variable, sum}, -1);
  writer.end_graph(sum);
  return writer.file();
}

}  // namespace

std::vector<SampleFile> tflite_samples() {
  return {{"tflite_float", with_floats()},
          {"tflite_quantized", with_integers()},
          {"tflite_loop", with_loop()},
          {"tflite_state", with_state()}};
}

}  // namespace tercel::test
