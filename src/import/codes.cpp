#include "import/codes.hpp"

#include "base/error.hpp"

namespace tercel {

std::string name_in(std::string_view names, int64_t code) {
  for (int64_t skipped = 0; skipped != code; ++skipped) {
    const size_t space = names.find(' ');
    if (space == std::string_view::npos) return text("number ", code);
    names.remove_prefix(space + 1);
  }
  return std::string(names.substr(0, names.find(' ')));
}

DType element_type_in(std::string_view names, int64_t code, DType last) {
  const std::string name = name_in(names, code);
  for (int type = 0; type <= static_cast<int>(last); ++type) {
    if (name_of(static_cast<DType>(type)) == name) return static_cast<DType>(type);
  }
  unsupported("the element type ", name, " is not supported");
}

}  // namespace tercel
