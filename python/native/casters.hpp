// How the library's small types cross to Python and back. Every file includes these, so that all agree.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <string>

#include "tercel/dims.hpp"

// In place of nanobind/stl/string.h. A file's names need not be UTF-8, so other bytes cross as they do in Python's own
// file names: as lone surrogates.
template <>
struct nanobind::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))  // NOLINT(readability-identifier-naming)

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    Py_ssize_t size = 0;
    if (const char* letters = PyUnicode_AsUTF8AndSize(source.ptr(), &size)) {
      value.assign(letters, size);
      return true;
    }
    PyErr_Clear();
    const auto encoded = steal<bytes>(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"));
    encoded.is_valid() ? void(value.assign(encoded.c_str(), encoded.size())) : PyErr_Clear();
    return encoded.is_valid();
  }

  static handle from_cpp(const std::string& letters, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeUTF8(letters.data(), std::ssize(letters), "surrogateescape");
  }
};

// A list of sizes. One that is too long needs a message of its own, so they come from Python as a vector.
template <>
struct nanobind::detail::type_caster<tercel::Dims> {
  NB_TYPE_CASTER(tercel::Dims, const_name("list[int]"))  // NOLINT(readability-identifier-naming)

  static handle from_cpp(const tercel::Dims& dims, rv_policy policy, cleanup_list* cleanup) {
    return make_caster<std::vector<int64_t>>::from_cpp(std::vector(dims.begin(), dims.end()), policy, cleanup);
  }
};
