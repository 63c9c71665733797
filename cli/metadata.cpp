#include "metadata.hpp"

#include <optional>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "format.hpp"
#include "import/package/zip.hpp"
#include "import/tflite/table.hpp"

namespace tercel::cli {
namespace {

using tflite::Table;

// Of the model, and of the tables in it.
namespace model_slot {
constexpr int buffers = 4, metadata = 6, entry_name = 0, entry_buffer = 1, buffer_data = 0;
}
// Of the flatbuffer TFLITE_METADATA, and of the tables in it.
namespace slot {
constexpr int subgraphs = 3, inputs = 2, outputs = 3, process_units = 4, files = 6, unit_kind = 0, unit_options = 1,
              mean = 0, deviation = 1, file_name = 0, file_kind = 2;
}
constexpr uint8_t normalization = 1;
constexpr uint8_t axis_labels = 2;

// Calls `read` with each table in the list `field` of the input or output (`ports`) number `index`.
template <class Read>
void for_each_entry(const std::filesystem::path& path, int ports, size_t index, int field, const Read& read) {
  const SharedBytes file = map_file(path);
  const auto place = [&] { return path.string() + ": TFLITE_METADATA"; };
  with_place(place, [&] {
    const Table model = Table::root(file.bytes);
    for (const Table& entry : model.tables(model_slot::metadata)) {
      if (entry.string(model_slot::entry_name) != "TFLITE_METADATA") continue;
      const std::vector<Table> buffers = model.tables(model_slot::buffers);
      const auto buffer = entry.scalar<uint32_t>(model_slot::entry_buffer);
      if (buffer >= buffers.size()) invalid_model("there is no buffer ", buffer);
      const SharedBytes aligned = copy_bytes(buffers[buffer].bytes(model_slot::buffer_data));
      const std::vector<Table> graphs = Table::root(aligned.bytes).tables(slot::subgraphs);
      const std::vector<Table> tensors = graphs.empty() ? graphs : graphs[0].tables(ports);
      if (index < tensors.size()) std::ranges::for_each(tensors[index].tables(field), read);
    }
  });
}

// A file of the zip archive that follows the flatbuffer.
std::optional<std::string> appended_file(const std::filesystem::path& path, const std::string& name) {
  std::optional<package::Zip> zip = package::Zip::open(map_file(path));
  if (!zip || !zip->has(name)) return std::nullopt;
  const SharedBytes content =
      with_place([&] { return text("the appended file \"", name, '"'); }, [&] { return zip->read(name); });
  return std::string(reinterpret_cast<const char*>(content.bytes.data()), content.bytes.size());
}

}  // namespace

void read_scaling(const std::filesystem::path& model, size_t index, ImageOptions& options) {
  for_each_entry(model, slot::inputs, index, slot::process_units, [&](const Table& unit) {
    if (unit.scalar<uint8_t>(slot::unit_kind) != normalization) return;
    const auto mean = unit.table(slot::unit_options).vector<float>(slot::mean);
    const auto deviation = unit.table(slot::unit_options).vector<float>(slot::deviation);
    options.mean.assign(mean.begin(), mean.end());
    options.deviation.assign(deviation.begin(), deviation.end());
  });
}

Labels labels_in(const std::filesystem::path& model, size_t index) {
  Labels labels;
  // Later lists are translations of the first.
  for_each_entry(model, slot::outputs, index, slot::files, [&](const Table& file) {
    if (!labels.empty() || file.scalar<uint8_t>(slot::file_kind) != axis_labels) return;
    const std::string name(file.string(slot::file_name));
    if (const auto content = appended_file(model, name)) {
      labels = parse_labels(*content, name);
    } else {
      fmt::print(stderr, "tercel: warning: {} names the labels \"{}\", but lacks that file\n", model.string(),
                 printable(name));
    }
  });
  return labels;
}

}  // namespace tercel::cli
