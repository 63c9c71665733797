// What the C API's handles hold, and how its failures and values cross.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "tercel/tercel.h"
#include "tercel/tercel.hpp"

namespace tercel::c_api {

// The only base of every handle, and so at its address.
struct Handle {
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  virtual ~Handle() = default;
};

// Within a handler: keeps the message of the current exception.
tercel_status record_failure() noexcept;

template <class Work>
tercel_status guarded(const Work& work) noexcept {
  try {
    work();
    return TERCEL_OK;
  } catch (...) {
    return record_failure();
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (!pointer) invalid_argument('`', name, "` is NULL");
  return *pointer;
}

inline const char* required_text(const char* letters, const char* name) { return &required(letters, name); }

template <class T>
std::span<T> required_array(T* first, size_t count, const char* name) {
  return count == 0 ? std::span<T>() : std::span(&required(first, name), count);
}

// Sets `*result` to what `work` gives.
template <class Result, class Work>
tercel_status giving(Result* result, const Work& work) noexcept {
  return guarded([&] {
    if (!result) invalid_argument("the pointer for the result is NULL");
    *result = work();
  });
}

// Sets `*result` to a new handle, made from what `work` gives.
template <class Made, class Work>
tercel_status making(Made** result, const Work& work) {
  return giving(result, [&] { return new Made(work()); });
}

// The C enumerators have the values of the C++ ones.
template <class Enum>
Enum enumerator(int32_t value, Enum last, const char* name) {
  if (value < 0 || value > static_cast<int>(last)) invalid_argument("there is no ", name, ' ', value);
  return static_cast<Enum>(value);
}

Dims from_c(const tercel_dims& dims);
TensorDesc from_c(const tercel_desc& desc);
// What these give points into their argument.
tercel_dims to_c(const Dims& dims);
tercel_desc to_c(const TensorDesc& desc);
tercel_port to_c(const Port& port);

template <class Items, class Convert>
auto converted(const Items& items, const Convert& convert) {
  std::vector<decltype(convert(*items.begin()))> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(convert(item));
  return results;
}

inline std::vector<const char*> to_c(const std::vector<std::string>& texts) {
  return converted(texts, [](const std::string& letters) { return letters.c_str(); });
}

// C structs, and all that they point into.
class List {
 public:
  // Moves `value` to where it stays.
  template <class T>
  T& keep(T value) {
    auto kept = std::make_shared<T>(std::move(value));
    owned_.push_back(kept);
    return *kept;
  }

  // `convert` gets the list too, if it has something to keep.
  template <class Source, class Convert>
  static List of(Source source, const Convert& convert) {
    List list;
    const auto& views = list.keep(converted(list.keep(std::move(source)), [&](const auto& item) {
      if constexpr (std::is_invocable_v<Convert, decltype(item), List&>) {
        return convert(item, list);
      } else {
        return convert(item);
      }
    }));
    for (const auto& view : views) list.items_.push_back(&view);
    return list;
  }
  static List of_names(std::vector<std::string> names);
  static List of_ports(std::vector<Port> ports);

  const std::vector<const void*>& items() const { return items_; }

 private:
  std::vector<const void*> items_;
  std::vector<std::shared_ptr<const void>> owned_;
};

}  // namespace tercel::c_api

struct tercel_list final : tercel::c_api::Handle {
  explicit tercel_list(tercel::c_api::List made) : list(std::move(made)) {}
  tercel::c_api::List list;
};

struct tercel_device final : tercel::c_api::Handle {
  explicit tercel_device(const tercel::Device& made) : device(made), name(made.name()) {}
  tercel::Device device;
  std::string name;
};

struct tercel_tensor final : tercel::c_api::Handle {
  explicit tercel_tensor(tercel::Tensor made = {}) : own(std::move(made)) {}
  tercel::Tensor own;
  // A session's output is only pointed to, since a copy would keep the next run from using its storage.
  const tercel::Tensor* tensor = &own;
};

struct tercel_model final : tercel::c_api::Handle {
  explicit tercel_model(tercel::Model made);
  tercel::Model model;
  std::vector<tercel_port> inputs;
  std::vector<tercel_port> outputs;
  std::vector<tercel_entry> entries;
  tercel_metadata metadata;
};
