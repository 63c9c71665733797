// Holds a model to its Limits. All that works for a model does so within a BudgetScope, so that code of any layer can
// ask what is allowed without being handed the model.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <stdexcept>
#include <string_view>

#include "tercel/error.hpp"
#include "tercel/limits.hpp"

namespace tercel {

// What a model and its sessions share.
struct Budget {
  // Throws if a limit is out of its range.
  static std::shared_ptr<Budget> of(Limits limits);
  // That of this thread's innermost scope. Outside any, it has the default limits but none on memory.
  static const std::shared_ptr<Budget>& current();

  Limits limits;
  std::atomic<int64_t> bytes_taken = 0;
};

inline const Limits& limits() { return Budget::current()->limits; }

// Told from other unsupported things, so that reading a file stops at once.
class PastLimit : public Error {
 public:
  using Error::Error;
};

// Throws PastLimit if `amount`, a number of `things`, is above the current value of `limit`.
void expect_within(int64_t Limits::* limit, double amount, std::string_view things);

// Throws unless so many bytes, alone, fit the memory limit.
void expect_room(int64_t bytes);

// Bytes that count against the current memory limit while this lives. Throws if they do not fit.
class Charge {
 public:
  explicit Charge(int64_t bytes);
  Charge(Charge&&) = default;
  Charge& operator=(Charge&&) = delete;
  ~Charge();

 private:
  std::shared_ptr<Budget> budget_;
  int64_t bytes_;
};

class BudgetScope {
 public:
  // `should_stop` may be null, and is asked before each folding. Both must outlive the scope.
  explicit BudgetScope(const std::shared_ptr<Budget>& budget, const std::function<bool()>* should_stop = nullptr);
  BudgetScope(const BudgetScope&) = delete;
  BudgetScope& operator=(const BudgetScope&) = delete;
  ~BudgetScope();

  // Call it before computing a constant. Throws if the innermost scope has then folded too much, or is to stop.
  static void fold(double operations);
  // Call it before building, on the heap, a list whose length a model dictates. Throws if the innermost scope's lists
  // together would pass the memory limit.
  static void take_heap(int64_t count, int64_t bytes_each);

 private:
  friend struct Budget;
  const std::shared_ptr<Budget>& budget_;
  const std::function<bool()>* should_stop_;
  BudgetScope* outer_;
  double folded_ = 0;
  int64_t heap_bytes_ = 0;
};

// Allocates no text.
[[noreturn]] void throw_out_of_memory();

// Calls `work` in a scope of `budget`. A failure of the heap becomes an Error too.
template <class Work>
decltype(auto) within(const std::shared_ptr<Budget>& budget, const Work& work) {
  try {
    const BudgetScope scope(budget);
    return work();
  } catch (const std::bad_alloc&) {
    throw_out_of_memory();
  } catch (const std::length_error&) {
    throw_out_of_memory();
  }
}

}  // namespace tercel
