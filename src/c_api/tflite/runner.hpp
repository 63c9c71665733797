#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "c_api/tflite/types.hpp"
#include "tercel/tercel.h"

namespace tercel::tflite_api {

struct Failure : std::runtime_error {
  explicit Failure(const std::string& message, Status kind = Status::error) : runtime_error(message), status(kind) {}
  Status status;
};

// Throws Tercel's last error, unless `status` is none.
void check(tercel_status status);

struct Release {
  void operator()(void* handle) const { tercel_release(handle); }
};
template <class T>
using Owned = std::unique_ptr<T, Release>;

// Calls a function whose last argument is the handle that it makes.
template <class T, class Function, class... Arguments>
Owned<T> make(Function function, Arguments... arguments) {
  T* made = nullptr;
  check(function(arguments..., &made));
  return Owned<T>(made);
}

// An input or an output. It stays at one address, and so do its elements until its shape changes.
class PortTensor : public TensorFields {
 public:
  explicit PortTensor(const tercel_port& port);

  // Lets the elements go, unless that is its shape already. Gives whether it did.
  bool reshape(const tercel_dims& shape);
  // As zeros, unless it has elements.
  const tercel_tensor* allocated();

 private:
  tercel_desc desc_{};
  std::string name_;
  std::vector<int32_t> signature_;
  int32_t dims_[1 + TERCEL_MAX_RANK]{};
  std::vector<int32_t> scales_;
  std::vector<int32_t> zero_points_;
  AffineQuantization affine_{};
  Owned<tercel_tensor> elements_;
};

// What an interpreter and a signature's runner have in common: a session with tensors of its own.
class Runner {
 public:
  // `declared` is the model as the file has it, and `session` runs one that is resizable.
  Runner(const tercel_model* declared, Owned<tercel_session> session);

  tercel_session* session() const { return session_.get(); }
  std::deque<PortTensor>& inputs() { return inputs_; }
  std::deque<PortTensor>& outputs() { return outputs_; }

  void resize(PortTensor* input, const int32_t* sizes, int32_t rank);
  void allocate();
  void invoke();
  // Stops the invocation that is going on, if any. Any thread may call it.
  void cancel() { is_cancelled_ = true; }

 private:
  Owned<tercel_session> session_;
  std::deque<PortTensor> inputs_;
  std::deque<PortTensor> outputs_;
  bool is_allocated_ = false;
  // Otherwise their shapes depend on the data, and each result is copied.
  bool outputs_are_bound_ = false;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace tercel::tflite_api
