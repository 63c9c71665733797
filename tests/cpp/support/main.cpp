#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "base/error.hpp"
#include "support/sketch.hpp"

namespace {

// What CTest is told to report as a skip.
constexpr int skipped = 77;

std::string cpu_description() {
  tercel::test::Sketch sketch;
  sketch.output(sketch.input({1}));
  return tercel::Session(sketch.model(), {.device = tercel::Device::cpu()}).device_description();
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  // TERCEL_ISA is only a cap, so without this check a lesser instruction set would pass in the name of the one asked
  // for.
  const char* isa = std::getenv("TERCEL_ISA");
  if (isa != nullptr && cpu_description().find(tercel::text("(", isa, ")")) == std::string::npos) {
    std::cout << "This machine lacks " << isa << ": its best is " << cpu_description() << ".\n";
    return skipped;
  }
  return RUN_ALL_TESTS();
}
