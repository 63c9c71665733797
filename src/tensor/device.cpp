#include <cstdlib>

#include "base/error.hpp"
#include "tercel/tensor.hpp"

namespace tercel {

Device Device::named(std::string_view name) {
  for (const Device device : {cpu(), reference()}) {
    if (name == device.name()) return device;
  }
  invalid_argument("the device \"", name, "\" is not one of cpu, reference");
}

Device Device::from_environment() {
  const char* name = std::getenv("TERCEL_DEVICE");
  if (name == nullptr || *name == '\0') return cpu();
  return with_place([] { return "TERCEL_DEVICE"; }, [&] { return named(name); });
}

std::string_view Device::name() const { return kind_ == Kind::cpu ? "cpu" : "reference"; }

}  // namespace tercel
