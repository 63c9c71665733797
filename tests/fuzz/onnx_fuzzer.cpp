// ONNX files. A changed length spoils a whole protobuf, so most mutations change one field and mend the lengths round
// it.
#include <algorithm>
#include <cctype>
#include <cstring>
#include <protozero/buffer_string.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "exercise.hpp"
#include "support/random.hpp"

namespace tercel::test {
namespace {

using Wire = protozero::pbf_wire_type;

struct Field {
  uint32_t tag;
  Wire wire;
  // Without the length, where it has one.
  std::string value;
};

// Empty unless all of `bytes` is a message.
std::vector<Field> fields_of(std::string_view bytes) try {
  std::vector<Field> fields;
  for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
    Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
    const char* start = reader.data().data();
    if (field.wire == Wire::length_delimited) {
      field.value = reader.get_string();
    } else {
      reader.skip();
      field.value.assign(start, reader.data().data());
    }
  }
  return fields;
} catch (const protozero::exception&) {
  return {};
}

std::string message_of(const std::vector<Field>& fields) {
  std::string bytes;
  for (const auto& [tag, wire, value] : fields) {
    protozero::add_varint_to_buffer(&bytes, uint64_t{tag} << 3U | static_cast<uint64_t>(wire));
    if (wire == Wire::length_delimited) protozero::add_varint_to_buffer(&bytes, value.size());
    bytes += value;
  }
  return bytes;
}

std::vector<Field> inner_fields(const Field& field) {
  return field.wire == Wire::length_delimited ? fields_of(field.value) : std::vector<Field>();
}

std::string varint(int64_t number) {
  std::string bytes;
  protozero::add_varint_to_buffer(&bytes, number);
  return bytes;
}

// Names less often, since a changed one mostly just disconnects the graph.
Field& any_of(std::vector<Field>& fields, Random& random) {
  for (;;) {
    Field& field = fields[random.below(std::ssize(fields))];
    const bool is_name =
        field.wire == Wire::length_delimited &&
        std::ranges::all_of(field.value, [](unsigned char letter) { return std::isprint(letter) != 0; });
    if (!is_name || random.one_in(6)) return field;
  }
}

// Changes one size or type wherever it stands, so that operands still fit each other. Both are first fields.
std::string with_number_replaced(std::vector<Field> fields, const std::string& from, const std::string& to, int depth) {
  for (Field& field : fields) {
    if (field.wire == Wire::varint && field.tag == 1 && field.value == from && depth > 0) field.value = to;
    const std::vector<Field> inner = depth < 12 ? inner_fields(field) : std::vector<Field>();
    if (!inner.empty()) field.value = with_number_replaced(inner, from, to, depth + 1);
  }
  return message_of(fields);
}

// What is no message is a name, or the raw elements of a tensor.
void change_leaf(Field& field, Random& random) {
  const int64_t number = awkward_number(random.below(1000));
  std::string& value = field.value;
  if (field.wire == Wire::varint) {
    value = varint(random.one_in(3) ? random.below(30) : number);
  } else if (value.size() % 8 == 0 && !value.empty() && random.one_in(2)) {
    std::memcpy(&value[8 * random.between(0, std::ssize(value) / 8 - 1)], &number, 8);
  } else {
    const size_t size = value.size();
    value.resize(size + (field.wire == Wire::length_delimited ? 24 : 0));
    const size_t changed = LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(value.data()), size, value.size());
    value.resize(field.wire == Wire::length_delimited ? changed : size);
  }
}

// Changes one field at some depth. `donor` is the message at the same place in another file, or else empty.
std::string changed(std::vector<Field> fields, std::vector<Field> donor, Random& random) {
  // Of the model's own fields, nearly all that matters is in the graph.
  const auto graph = std::ranges::find(fields, 7, &Field::tag);
  Field& field = graph != fields.end() && !random.one_in(4) ? *graph : any_of(fields, random);
  std::erase_if(donor, [&](const Field& other) { return other.tag != field.tag && !random.one_in(8); });
  const Field* gift = donor.empty() ? nullptr : &any_of(donor, random);
  const std::vector<Field> inner = inner_fields(field);
  const auto place = fields.begin() + (&field - fields.data());
  if (!inner.empty() && !random.one_in(10)) {
    field.value = changed(inner, gift ? fields_of(gift->value) : std::vector<Field>(), random);
  } else if (gift) {
    random.one_in(3) ? void(fields.insert(place, *gift)) : void(field = *gift);
  } else if (inner.empty() && !random.one_in(4)) {
    change_leaf(field, random);
  } else {
    random.one_in(2) ? fields.erase(place) : fields.insert(place, Field(field));
  }
  return message_of(fields);
}

// Returns the size written to `out`, or 0 if the result does not fit.
size_t write_changed(std::span<const uint8_t> file, std::span<const uint8_t> donor, std::span<uint8_t> out,
                     Random& random) {
  const auto parse = [](auto bytes) { return fields_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()}); };
  const std::vector<Field> fields = parse(file);
  if (fields.empty()) return 0;
  const std::string bytes =
      donor.empty() && random.one_in(5)
          ? with_number_replaced(fields, varint(random.between(1, 8)),
                                 varint(random.one_in(2) ? random.below(18) : awkward_number(random.below(1000))), 0)
          : changed(fields, parse(donor), random);
  if (bytes.size() > out.size()) return 0;
  std::ranges::copy(bytes, out.begin());
  return bytes.size();
}

}  // namespace
}  // namespace tercel::test

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most_size, unsigned seed) {
  tercel::test::Random random(seed);
  const size_t written =
      random.one_in(8) ? 0 : tercel::test::write_changed({data, size}, {}, {data, most_size}, random);
  return written > 0 ? written : LLVMFuzzerMutate(data, size, most_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other, size_t other_size,
                                            uint8_t* out, size_t most_size, unsigned seed) {
  tercel::test::Random random(seed);
  return tercel::test::write_changed({data, size}, {other, other_size}, {out, most_size}, random);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tercel::test::exercise({data, size});
  return 0;
}
