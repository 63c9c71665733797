#include "import/onnx/message.hpp"

#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/error.hpp"

namespace tercel::onnx {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

[[noreturn]] void corrupt(std::string_view reason) { invalid_model("the ONNX file is truncated or corrupt: ", reason); }

// `consume` takes the value of each occurrence of `field` from the reader.
template <class Consume>
void for_each(std::string_view bytes, uint32_t field, const Consume& consume) {
  try {
    for (pbf_reader reader(bytes.data(), bytes.size()); reader.next(field);) consume(reader);
  } catch (const protozero::end_of_buffer_exception&) {
    corrupt("a field runs past the end");
  } catch (const protozero::exception&) {
    corrupt("a field is malformed");
  }
}

}  // namespace

bool Message::has(uint32_t field) const {
  bool found = false;
  for_each(bytes_, field, [&](pbf_reader& reader) {
    found = true;
    reader.skip();
  });
  return found;
}

int64_t Message::integer(uint32_t field) const {
  const std::vector<int64_t> all = integers(field);
  return all.empty() ? 0 : all.back();
}

std::string_view Message::string(uint32_t field) const {
  const std::vector<std::string_view> all = strings(field);
  return all.empty() ? "" : all.back();
}

std::vector<int64_t> Message::integers(uint32_t field) const {
  std::vector<int64_t> values;
  for_each(bytes_, field, [&](pbf_reader& reader) {
    if (reader.wire_type() == pbf_wire_type::varint) return values.push_back(reader.get_int64());
    if (reader.wire_type() != pbf_wire_type::length_delimited) corrupt("expected an integer");
    for (const int64_t value : reader.get_packed_int64()) values.push_back(value);
  });
  return values;
}

std::vector<float> Message::reals(uint32_t field) const {
  std::vector<float> values;
  for (std::string_view run : strings(field)) {
    if (run.size() % sizeof(float) != 0) corrupt("expected floats");
    for (; !run.empty(); run.remove_prefix(sizeof(float)))
      std::memcpy(&values.emplace_back(), run.data(), sizeof(float));
  }
  return values;
}

std::vector<Message> Message::messages(uint32_t field) const {
  const std::vector<std::string_view> all = strings(field);
  return {all.begin(), all.end()};
}

std::vector<std::string_view> Message::strings(uint32_t field) const {
  std::vector<std::string_view> values;
  for_each(bytes_, field, [&](pbf_reader& reader) {
    if (reader.wire_type() == pbf_wire_type::varint) corrupt("expected no integer");
    if (reader.wire_type() == pbf_wire_type::length_delimited) {
      const protozero::data_view view = reader.get_view();
      values.emplace_back(view.data(), view.size());
    } else {
      const char* start = reader.data().data();
      reader.skip();
      values.emplace_back(start, reader.data().data());
    }
  });
  return values;
}

}  // namespace tercel::onnx
