#include "tercel/tune.hpp"

#include <unistd.h>

#include "commands.hpp"
#include "format.hpp"
#include "json.hpp"

namespace tercel::cli {
namespace {

void draw_progress(double share) {
  constexpr int width = 40;
  fmt::print(stderr, "\r[{:{}}] {:3.0f}%{}", std::string(static_cast<size_t>(share * width), '#'), width, 100 * share,
             share < 1 ? "" : "\n");
}

}  // namespace

void tune(const ModelOptions& model, double seconds) {
  Loaded loaded = load(model, WithoutFile::use_noise);
  const Tuned tuned = tercel::tune(loaded.session, seconds, isatty(STDERR_FILENO) != 0 ? draw_progress : nullptr);
  if (model.json) {
    return print_json({{"device", loaded.session.device_description()},
                       {"layers", tuned.layers},
                       {"trials", tuned.trials},
                       {"improved", tuned.improved}});
  }
  fmt::print("{}: timed {} kernels for {} layers, and kept a faster one for {}\n", loaded.session.device_description(),
             tuned.trials, tuned.layers, tuned.improved);
}

}  // namespace tercel::cli
