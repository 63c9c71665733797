// Packages. An input that begins as a zip is one. Checksums keep mutations out of a zip's members, so any other input
// stands for a folder: its manifest, and then the files named 0, 1 and so on, each after a separator.
#include <string_view>

#include "exercise.hpp"
#include "support/folder.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tercel;
  std::string_view rest(reinterpret_cast<const char*>(data), size);
  if (rest.starts_with("PK")) return test::exercise({data, size}), 0;

  constexpr std::string_view separator = "<next file>";
  const test::Folder folder;
  for (int number = -1; number < 4 && !rest.empty(); ++number) {
    const std::string_view content = rest.substr(0, rest.find(separator));
    folder.write(number < 0 ? "metadata/MANIFEST" : std::to_string(number), content);
    rest.remove_prefix(std::min(content.size() + separator.size(), rest.size()));
  }
  test::exercise([&](const Limits& limits) { return Model::load(folder.path(), limits); }, size);
  return 0;
}
