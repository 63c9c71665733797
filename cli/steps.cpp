#include "steps.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "format.hpp"

namespace tercel::cli {
namespace {

std::string times(const StepProfile& step) {
  const std::string ratio = step.floor_seconds > 0 ? fmt::format("{:.1f}", step.seconds / step.floor_seconds) : "-";
  return fmt::format("{:9.4f} {:9.4f} {:>7}", 1e3 * step.seconds, 1e3 * step.floor_seconds, ratio);
}

void print_table(std::span<const StepProfile> steps, std::span<const size_t> numbers) {
  // A long chain of layers would otherwise push every name off the screen.
  constexpr size_t widest = 40;
  const bool is_split =
      std::ranges::any_of(steps, [&](const StepProfile& step) { return step.device != steps[0].device; });
  const auto kernel = [&](const StepProfile& step) { return is_split ? step.device + ' ' + step.kernel : step.kernel; };
  size_t width = 6;
  for (const size_t number : numbers) width = std::max(width, std::min(kernel(steps[number]).size(), widest));
  fmt::print("{:>5} {:>9} {:>9} {:>7}  {:{}}  {:18} node\n", "step", "ms", "floor ms", "x floor", "kernel", width,
             "result");
  for (const size_t number : numbers) {
    const StepProfile& step = steps[number];
    fmt::print("{:5} {}  {:{}}  {:18} {}\n", number, times(step), kernel(step), width, describe(step.shape),
               printable(step.node));
  }
}

std::vector<size_t> numbers_of(std::span<const StepProfile> steps) {
  std::vector<size_t> numbers(steps.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

StepProfile total_of(std::span<const StepProfile> steps) {
  StepProfile total;
  for (const StepProfile& step : steps) {
    total.multiplies += step.multiplies;
    total.bytes += step.bytes;
    total.seconds += step.seconds;
    total.floor_seconds += step.floor_seconds;
  }
  return total;
}

void print_steps(std::span<const StepProfile> steps) {
  fmt::print("\n");
  print_table(steps, numbers_of(steps));
  fmt::print("{:5} {}  total of {} steps\n\n", "", times(total_of(steps)), steps.size());
}

void print_furthest_from_floor(std::span<const StepProfile> steps, size_t count) {
  std::vector<size_t> numbers = numbers_of(steps);
  std::ranges::stable_sort(numbers, {}, [&](size_t i) { return steps[i].floor_seconds - steps[i].seconds; });
  fmt::print("furthest from their floors:\n");
  print_table(steps, std::span(numbers).first(std::min(count, numbers.size())));
  fmt::print("\n");
}

}  // namespace tercel::cli
