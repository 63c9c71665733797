#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "graph/constant.hpp"
#include "import/tflite/table.hpp"

namespace tercel::tflite {

// What the subgraphs of a file share. One thread at a time may use it.
class File {
 public:
  explicit File(SharedBytes bytes);

  bool is_circle() const { return model_.is_circle(); }
  const Table& graph(size_t index) const;
  std::vector<Table> signatures() const;
  // "CONV_2D", for an operator's index among the file's codes.
  const std::string& operator_type(size_t index) const;
  std::span<const std::byte> custom_options(const Table& node) const;
  // The type of the one operator that a subgraph applies to its two inputs, or "" if it gives the second as it is.
  // Any other subgraph is refused.
  std::string_view combiner(size_t graph) const;
  // Null if `tensor`, which is one of `tensors`, has no data. Tensors that read one buffer alike get one constant.
  ConstantPtr constant(const Table& tensor, std::span<const Table> tensors);

 private:
  // The vector in `slot`, unless the offset in `offset_slot` and the size after it place the bytes after the
  // flatbuffer.
  std::span<const std::byte> bytes_of(const Table& table, int slot, int offset_slot) const;
  SharedBytes data_of(const Table& tensor) const;

  SharedBytes bytes_;
  Table model_;
  std::vector<Table> graphs_;
  std::vector<Table> buffers_;
  std::vector<std::string> types_;
  std::unordered_map<uint32_t, ConstantPtr> constants_;
};

}  // namespace tercel::tflite
