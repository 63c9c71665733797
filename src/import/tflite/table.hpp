#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "tercel/dims.hpp"

namespace tercel::tflite {

// A FlatBuffers table, read in place by slot number. All that is read is verified first, and throws if it leaves the
// file. A field that is absent reads as its default, as empty, or as a table without fields.
class Table {
 public:
  // `file` is aligned to 8 bytes.
  static Table root(std::span<const std::byte> file);

  // Whether the file is Samsung ONE's dialect of the format.
  bool is_circle() const;
  bool has(int slot) const;
  // No field has this slot or a later one.
  int slot_count() const;

  template <class T>
  T scalar(int slot, T otherwise = {}) const {
    if (const uint8_t* value = field(slot, sizeof(T))) std::memcpy(&otherwise, value, sizeof(T));
    return otherwise;
  }

  template <class T>
  std::vector<T> vector(int slot) const {
    const std::span<const std::byte> content = bytes_to_copy(slot, sizeof(T));
    std::vector<T> values(content.size() / sizeof(T));
    if (!values.empty()) std::memcpy(values.data(), content.data(), content.size());
    return values;
  }

  // The content of a vector.
  std::span<const std::byte> bytes(int slot, size_t element_size = 1) const;
  // A vector of int32.
  Dims dims(int slot) const;
  std::string_view string(int slot) const;
  Table table(int slot) const;
  std::vector<Table> tables(int slot) const;

 private:
  Table(std::span<const uint8_t> file, const uint8_t* start);
  // Any number of fields may lead to the same bytes, so their copies count against the memory limit.
  std::span<const std::byte> bytes_to_copy(int slot, size_t element_size) const;
  // Null if absent.
  const uint8_t* field(int slot, size_t size) const;
  // Where the offset stored at `from` leads; null if `from` is.
  const uint8_t* follow(const uint8_t* from) const;

  std::span<const uint8_t> file_;
  const uint8_t* start_;
};

}  // namespace tercel::tflite
