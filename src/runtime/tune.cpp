#include "tercel/tune.hpp"

#include "backends/opencl/opencl.hpp"
#include "base/error.hpp"

namespace tercel {

Tuned tune(Session& session, double seconds, const std::function<void(double share)>& progress) {
  if (!(seconds > 0)) invalid_argument("tuning needs a positive time, not ", seconds, " seconds");
  const std::optional<Tuned> tuned = opencl::tune([&] { session.run(); }, seconds, progress);
  if (!tuned)
    invalid_argument("only an OpenCL device can be tuned, and the session runs on ", session.device_description());
  return *tuned;
}

}  // namespace tercel
