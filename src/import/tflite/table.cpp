#include "import/tflite/table.hpp"

#include <flatbuffers/buffer.h>
#include <flatbuffers/table.h>

#include <algorithm>

#include "base/budget.hpp"
#include "base/error.hpp"

namespace tercel::tflite {
namespace {

using flatbuffers::uoffset_t;
using flatbuffers::voffset_t;

// A vtable starts with its own size and the table's.
constexpr int vtable_header = 2;

void expect(bool is_sound) {
  if (!is_sound) invalid_model("the TFLite file is truncated or corrupt: an offset or a length leads outside it");
}

flatbuffers::Verifier verifier(std::span<const uint8_t> file) {
  return flatbuffers::Verifier(file.data(), file.size());
}

const flatbuffers::Table& as_table(const uint8_t* start) { return *reinterpret_cast<const flatbuffers::Table*>(start); }

}  // namespace

Table::Table(std::span<const uint8_t> file, const uint8_t* start) : file_(file), start_(start) {
  expect(start == nullptr || verifier(file).VerifyTableStart(start));
}

Table Table::root(std::span<const std::byte> file) {
  // Only weights may lie beyond the reach of a flatbuffer's offsets.
  const std::span flat(reinterpret_cast<const uint8_t*>(file.data()), std::min<size_t>(file.size(), INT32_MAX - 1));
  return {flat, Table(flat, nullptr).follow(flat.data())};
}

bool Table::is_circle() const { return file_.size() >= 8 && flatbuffers::BufferHasIdentifier(file_.data(), "CIR0"); }

int Table::slot_count() const {
  if (start_ == nullptr) return 0;
  return flatbuffers::ReadScalar<voffset_t>(as_table(start_).GetVTable()) / int{sizeof(voffset_t)} - vtable_header;
}

bool Table::has(int slot) const { return field(slot, 1) != nullptr; }

const uint8_t* Table::field(int slot, size_t size) const {
  if (slot >= slot_count()) return nullptr;
  const auto entry = static_cast<voffset_t>((vtable_header + slot) * sizeof(voffset_t));
  const voffset_t offset = as_table(start_).GetOptionalFieldOffset(entry);
  if (offset == 0) return nullptr;
  expect(verifier(file_).VerifyFieldStruct(start_, offset, size, 1));
  return start_ + offset;
}

const uint8_t* Table::follow(const uint8_t* from) const {
  if (from == nullptr) return nullptr;
  const uoffset_t offset = verifier(file_).VerifyOffset(static_cast<size_t>(from - file_.data()));
  expect(offset != 0);
  return from + offset;
}

std::span<const std::byte> Table::bytes(int slot, size_t element_size) const {
  const uint8_t* length = follow(field(slot, sizeof(uoffset_t)));
  if (length == nullptr) return {};
  expect(verifier(file_).VerifyVectorOrString(length, element_size));
  return std::as_bytes(
      std::span(length + sizeof(uoffset_t), flatbuffers::ReadScalar<uoffset_t>(length) * element_size));
}

std::span<const std::byte> Table::bytes_to_copy(int slot, size_t element_size) const {
  const std::span<const std::byte> content = bytes(slot, element_size);
  BudgetScope::take_heap(std::ssize(content), 1);
  return content;
}

Dims Table::dims(int slot) const {
  const std::vector<int32_t> values = vector<int32_t>(slot);
  return Dims(std::vector<int64_t>(values.begin(), values.end()));
}

std::string_view Table::string(int slot) const {
  const std::span<const std::byte> content = bytes_to_copy(slot, 1);
  return {reinterpret_cast<const char*>(content.data()), content.size()};
}

Table Table::table(int slot) const { return {file_, follow(field(slot, sizeof(uoffset_t)))}; }

std::vector<Table> Table::tables(int slot) const {
  const std::span<const std::byte> offsets = bytes(slot, sizeof(uoffset_t));
  BudgetScope::take_heap(static_cast<int64_t>(offsets.size() / sizeof(uoffset_t)), sizeof(Table));
  std::vector<Table> found;
  for (size_t at = 0; at < offsets.size(); at += sizeof(uoffset_t)) {
    found.push_back({file_, follow(reinterpret_cast<const uint8_t*>(&offsets[at]))});
  }
  return found;
}

}  // namespace tercel::tflite
