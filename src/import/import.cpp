#include "import/import.hpp"

#include <string_view>

#include "base/error.hpp"
#include "import/onnx/model.hpp"
#include "import/tflite/model.hpp"

namespace tercel {

Program import_model(const SharedBytes& file) {
  const std::string_view content(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size());
  if (content.empty()) invalid_model("the file is empty");
  if (content.size() < 8) invalid_model("the file is truncated: ", content.size(), " bytes are too few for any model");
  if (content.starts_with("version https://git-lfs")) {
    invalid_model("the file is a Git LFS pointer, not a model; `git lfs pull` fetches the real one");
  }
  const std::string_view identifier = content.substr(4, 4);
  if (identifier == "TFL3") return tflite::read_model(file);
  if (identifier == "CIR0") unsupported("Circle files are not supported");
  // ONNX has no identifier, but a file starts with the tag of its IR version.
  if (content[0] == '\x08') return onnx::read_model(file);
  invalid_model("the file is neither a TFLite nor an ONNX model");
}

}  // namespace tercel
