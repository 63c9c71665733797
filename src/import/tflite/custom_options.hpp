#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "tercel/operators.hpp"

namespace tercel::tflite {

// As `Attributes` describes it.
Attributes custom_attributes(std::span<const std::byte> options);

// The numbers and flags in a FlexBuffers map, where most custom operators keep their options.
class CustomOptions {
 public:
  explicit CustomOptions(std::span<const std::byte> bytes);

  // Throws if the option is absent and has no default, or if it is not in `lowest`..`highest`.
  double take(const std::string& name, double lowest, double highest, std::optional<double> otherwise = {});
  // Refuses the options that were not taken.
  void finish() const;

 private:
  Attributes unread_;
};

}  // namespace tercel::tflite
