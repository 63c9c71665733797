#include "base/budget.hpp"

#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <iomanip>
#include <limits>
#include <sstream>
#include <string>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/error.hpp"

namespace tercel {
namespace {

struct Field {
  std::string_view name;
  int64_t Limits::* member;
  int64_t most;
};

constexpr int64_t unlimited = int64_t{1} << 62;
// Reading recurses at each level of nesting, and sums and small multiples of sizes are not checked for overflow.
constexpr std::array<Field, 7> fields{{{"rank", &Limits::rank, max_rank},
                                       {"nodes", &Limits::nodes, 1 << 30},
                                       {"nesting", &Limits::nesting, 128},
                                       {"folding", &Limits::folding, unlimited},
                                       {"step", &Limits::step, int64_t{1} << 48},
                                       {"unpacked", &Limits::unpacked, unlimited},
                                       {"memory", &Limits::memory, unlimited}}};

thread_local BudgetScope* innermost = nullptr;

// Made beforehand, and copied without allocating.
const Error heap_is_full(ErrorKind::out_of_memory, "out of memory");  // NOLINT(cert-err58-cpp)

int64_t in_range(const Field& field, double value) {
  if (!(value >= 0 && value <= static_cast<double>(field.most) && value == std::floor(value))) {
    invalid_argument("the limit ", field.name, '=', value, " is not a whole number in 0..", field.most);
  }
  return static_cast<int64_t>(value);
}

int64_t machine_memory() {
  struct sysinfo machine{};
  if (sysinfo(&machine) != 0) return unlimited;
  return static_cast<int64_t>((machine.totalram + machine.totalswap) * machine.mem_unit);
}

[[noreturn]] void refuse_memory(int64_t bytes, int64_t taken) {
  fail(ErrorKind::out_of_memory, bytes, " bytes, beside the ", taken,
       " in use, are above the limit memory=", limits().memory);
}

}  // namespace

Limits Limits::with(std::string_view list) const {
  Limits result = *this;
  std::istringstream entries{std::string(list)};
  for (std::string entry; std::getline(entries >> std::ws, entry, ',');) {
    std::istringstream parts(entry);
    parts.imbue(std::locale::classic());
    std::string name;
    double value = 0;
    std::getline(parts, name, '=') >> value;
    const auto* field = std::ranges::find(fields, name.substr(0, name.find_last_not_of(' ') + 1), &Field::name);
    if (field == fields.end() || !parts || !(parts >> std::ws).eof()) {
      std::string names;
      for (const Field& known : fields) names += text(names.empty() ? "" : ", ", known.name);
      invalid_argument("the limit \"", entry, "\" is not NAME=NUMBER, where the names are ", names);
    }
    result.*field->member = in_range(*field, value);
  }
  return result;
}

Limits Limits::from_environment() {
  const char* list = std::getenv("TERCEL_LIMITS");
  if (list == nullptr) return {};
  return within(Budget::current(),
                [&] { return with_place([] { return "TERCEL_LIMITS"; }, [&] { return Limits().with(list); }); });
}

std::shared_ptr<Budget> Budget::of(Limits limits) {
  for (const Field& field : fields) in_range(field, static_cast<double>(limits.*field.member));
  if (limits.memory == 0) limits.memory = machine_memory();
  auto budget = within(current(), [] { return std::make_shared<Budget>(); });
  budget->limits = limits;
  return budget;
}

const std::shared_ptr<Budget>& Budget::current() {
  if (innermost != nullptr) return innermost->budget_;
  // The pointer owns nothing, so it needs no allocation and may be used until the process ends.
  static Budget unbounded{{.memory = unlimited}};
  static const std::shared_ptr<Budget> outside(std::shared_ptr<Budget>(), &unbounded);
  return outside;
}

void expect_within(int64_t Limits::* limit, double amount, std::string_view things) {
  if (amount <= static_cast<double>(limits().*limit)) return;
  throw PastLimit(ErrorKind::unsupported,
                  text(std::setprecision(15), amount, ' ', things, " are above the limit ",
                       std::ranges::find(fields, limit, &Field::member)->name, '=', limits().*limit));
}

void expect_room(int64_t bytes) {
  if (bytes > limits().memory) refuse_memory(bytes, Budget::current()->bytes_taken);
}

Charge::Charge(int64_t bytes) : budget_(Budget::current()), bytes_(bytes) {
  int64_t taken = budget_->bytes_taken;
  do {
    if (bytes > budget_->limits.memory - taken) refuse_memory(bytes, taken);
  } while (!budget_->bytes_taken.compare_exchange_weak(taken, taken + bytes));
}

Charge::~Charge() {
  if (budget_) budget_->bytes_taken -= bytes_;
}

BudgetScope::BudgetScope(const std::shared_ptr<Budget>& budget, const std::function<bool()>* should_stop)
    : budget_(budget), should_stop_(should_stop), outer_(std::exchange(innermost, this)) {}

BudgetScope::~BudgetScope() { innermost = outer_; }

void BudgetScope::fold(double operations) {
  if (innermost == nullptr) return;
  expect_within(&Limits::folding, innermost->folded_ += operations, "operations on constants");
  // Small ones are many, and over sooner than a user's check may be.
  constexpr double noticeable = 1 << 20;
  if (operations > noticeable && innermost->should_stop_ != nullptr && (*innermost->should_stop_)()) {
    fail(ErrorKind::cancelled, "the run was cancelled");
  }
}

void BudgetScope::take_heap(int64_t count, int64_t bytes_each) {
  if (innermost == nullptr) return;
  const int64_t bytes = checked_multiply(count, bytes_each);
  const int64_t taken = innermost->budget_->bytes_taken + innermost->heap_bytes_;
  if (bytes > limits().memory - taken) refuse_memory(bytes, taken);
  innermost->heap_bytes_ += bytes;
}

void throw_out_of_memory() { throw Error(heap_is_full); }

}  // namespace tercel
