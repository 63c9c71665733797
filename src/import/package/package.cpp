#include "import/package/package.hpp"

#include <functional>
#include <optional>

#include "base/error.hpp"
#include "import/package/link.hpp"
#include "import/package/zip.hpp"
#include "import/tflite/model.hpp"

namespace tercel::package {
namespace {

namespace fs = std::filesystem;

constexpr const char* manifest_path = "metadata/MANIFEST";

// None if the package lacks that file.
using Find = std::function<std::optional<SharedBytes>(const fs::path& member)>;

bool leads_out(const fs::path& normal) { return normal.is_absolute() || (!normal.empty() && *normal.begin() == ".."); }

Program read_package(const Find& find) {
  const auto with_member = [&](const std::string& name, const auto& use) {
    return with_place([&] { return name; },
                      [&] {
                        const fs::path member = fs::path(name).lexically_normal();
                        if (leads_out(member) || name.find('\0') != std::string::npos)
                          invalid_model("the path leads out of the package");
                        const std::optional<SharedBytes> content = find(member);
                        if (!content) invalid_model("the nnpackage lacks this file");
                        return use(*content);
                      });
  };
  const Manifest manifest =
      with_member(manifest_path, [](const SharedBytes& content) { return read_manifest(content.bytes); });
  // They choose among the backends of ONE's own runtime.
  for (const std::string& name : manifest.configs)
    with_member("metadata/" + name, [](const SharedBytes& /*content*/) {});
  std::vector<Program> models;
  models.reserve(manifest.models.size());
  for (const std::string& name : manifest.models) {
    models.push_back(with_member(name, [](const SharedBytes& content) {
      if (!tflite::is_model(content.bytes)) unsupported("the file is neither a TFLite nor a Circle model");
      return tflite::read_model(content);
    }));
  }
  const bool is_linked = !manifest.outputs.empty();
  Program program = is_linked
                        ? with_place([] { return manifest_path; }, [&] { return link(std::move(models), manifest); })
                        : std::move(models[0]);
  program.format = "nnpackage";
  return program;
}

}  // namespace

Program read_folder(const fs::path& folder) {
  return read_package([&](const fs::path& member) -> std::optional<SharedBytes> {
    std::error_code error;
    const fs::path real = fs::canonical(folder / member, error);
    if (error == std::errc::no_such_file_or_directory) return std::nullopt;
    const fs::path root = error ? fs::path() : fs::canonical(folder, error);
    if (error) fail(ErrorKind::io, "cannot read the file: ", error.message());
    if (leads_out(real.lexically_relative(root))) invalid_model("a link leads out of the package");
    return map_file(real);
  });
}

Program read_zip(const SharedBytes& bytes) {
  std::optional<Zip> zip = Zip::open(bytes);
  if (!zip) invalid_model("the zip is truncated or corrupt");
  std::string root;
  for (const auto& [name, place] : zip->members()) {
    const std::string folder = name.substr(0, name.find('/') + 1);
    if (name != folder + manifest_path || zip->has(manifest_path)) continue;
    if (!root.empty()) invalid_model("the zip holds more than one nnpackage");
    root = folder;
  }
  return read_package([&](const fs::path& member) {
    const std::string name = root + member.string();
    return zip->has(name) ? std::optional(zip->read(name)) : std::nullopt;
  });
}

}  // namespace tercel::package
