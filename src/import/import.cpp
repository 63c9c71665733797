#include "import/import.hpp"

#include <algorithm>
#include <string_view>

#include "base/error.hpp"
#include "import/onnx/model.hpp"
#include "import/package/package.hpp"
#include "import/tflite/model.hpp"
#include "tercel/operators.hpp"

namespace tercel {

Program import_model(const SharedBytes& file, const std::filesystem::path& path) {
  const std::string_view content(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size());
  if (content.empty()) invalid_model("the file is empty");
  if (content.size() < 8) invalid_model("the file is truncated: ", content.size(), " bytes are too few for any model");
  if (content.starts_with("version https://git-lfs")) {
    invalid_model("the file is a Git LFS pointer, not a model; `git lfs pull` fetches the real one");
  }
  if (const bool is_tflite = tflite::is_model(file.bytes); is_tflite || content.starts_with("PK")) {
    Program program = is_tflite ? tflite::read_model(file) : package::read_zip(file);
    program.file = file;
    return program;
  }
  // ONNX has no identifier, but a file starts with the tag of its IR version.
  if (content[0] == '\x08') return onnx::read_model(file, path);
  invalid_model("the file is neither a TFLite nor an ONNX model, nor Circle or an nnpackage");
}

Program import_path(const std::filesystem::path& path) {
  std::error_code ignored;  // mapping the file reports it
  if (std::filesystem::is_directory(path, ignored)) return package::read_folder(path);
  return import_model(map_file(path), path);
}

std::vector<std::string> operator_names(std::string_view format) {
  if (format != "onnx" && format != "tflite" && format != "circle") {
    invalid_argument("the format \"", format, "\" is not one of onnx, tflite, circle");
  }
  std::vector<std::string> names =
      format == "onnx" ? onnx::operator_names() : tflite::operator_names(format == "circle");
  std::ranges::sort(names);
  return names;
}

}  // namespace tercel
