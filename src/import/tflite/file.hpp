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

  const Table& graph(size_t index) const;
  std::vector<Table> signatures() const;
  // "CONV_2D", for an operator's index among the file's codes.
  const std::string& operator_type(size_t index) const;
  // Null if the tensor has no data. Tensors that read one buffer alike get one constant.
  ConstantPtr constant(const Table& tensor);

 private:
  SharedBytes bytes_;
  Table model_;
  std::vector<Table> graphs_;
  std::vector<Table> buffers_;
  std::vector<std::string> types_;
  std::unordered_map<uint32_t, ConstantPtr> constants_;
};

}  // namespace tercel::tflite
