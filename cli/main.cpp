// The command line and the exit codes.
#include <CLI/CLI.hpp>
#include <iostream>
#include <limits>
#include <sstream>

#include "commands.hpp"
#include "format.hpp"

namespace tercel::cli {
namespace {

constexpr const char* exit_codes =
    "Exit codes: 0 success, 1 another failure, 2 a wrong argument or input, 3 a file that cannot be read or written,\n"
    "4 an invalid model, 5 an unsupported model, 6 too little memory, 7 a device that is missing or failed,\n"
    "8 outputs that `compare` finds to differ.";
constexpr int outputs_differ = 8;

int exit_code(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument: return 2;
    case ErrorKind::io: return 3;
    case ErrorKind::invalid_model: return 4;
    case ErrorKind::unsupported: return 5;
    case ErrorKind::out_of_memory: return 6;
    case ErrorKind::device: return 7;
    case ErrorKind::cancelled: break;
  }
  return 1;
}

template <class Count>
void add_count(CLI::App& command, const std::string& name, Count& count, const std::string& help) {
  command.add_option(name, count, help)->check(CLI::Range(1, std::numeric_limits<int>::max()))->option_text("N");
}

// An option that takes one word each time, so that it never swallows the files after it.
template <class T>
CLI::Option* add_list(CLI::App& command, const std::string& name, std::vector<T>& list, const std::string& help) {
  return command.add_option(name, list, help)->allow_extra_args(false);
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help, ModelOptions& model) {
  CLI::App& command = *app.add_subcommand(name, help);
  InputOptions& inputs = model.inputs;
  command.add_option("MODEL", model.path, "A TFLite, ONNX or Circle file, or an nnpackage")->required()->type_name("");
  command.add_option("INPUT", inputs.files, "Pictures or .npy files, in the inputs' order or as NAME=FILE")
      ->type_name("");
  add_list(command, "--mean", inputs.pictures.mean,
           "Pixels (0 to 255) become (pixel - mean) / std, overriding the model's metadata; the default is 0")
      ->delimiter(',')
      ->option_text("M|R,G,B");
  add_list(command, "--std", inputs.pictures.deviation, "The default is 1")->delimiter(',')->option_text("S|R,G,B");
  command
      .add_option_function<double>(
          "--letterbox",
          [&inputs](double fill) {
            inputs.pictures.letterbox = true;
            inputs.pictures.fill = fill;
          },
          "Keep a picture's proportions, between borders of this grey (0 to 255), such as 114")
      ->option_text("FILL");
  command.add_flag("--bgr", inputs.pictures.model_takes_bgr, "The model wants blue, green, red");
  add_list(command, "--shape", inputs.shapes, "For an input whose sizes vary, such as 1x3x480x640; may be repeated")
      ->option_text("[NAME=]SHAPE");
  command
      .add_option("--signature", model.signature, "Run this function of a TFLite file, with its names for the ports")
      ->option_text("NAME");
  command
      .add_option(
          "--device", model.device,
          "One that `tercel devices` lists, gpu, a list such as gpu,cpu, or auto; the default is TERCEL_DEVICE, or cpu")
      ->option_text("NAME");
  add_list(command, "--pin", model.pins,
           "Ask this device first for a node or an operator, as in Conv=gpu; may be repeated")
      ->option_text("WHAT=DEVICE");
  command.add_flag("--placement", model.shows_placement, "List where each node ran, and why if it was not where asked");
  command.add_option("--precision", model.precision, "The default is TERCEL_PRECISION, or exact")
      ->option_text("exact|fast");
  add_count(command, "--threads", model.threads, "The default is TERCEL_THREADS, or the cores available");
  command.add_flag("--json", model.json, "Print JSON");
  return command;
}

void add_profile(CLI::App& app, ModelOptions& model, ProfileOptions& options) {
  CLI::App& command = add_command(app, "profile", "Time each fused step against the least that it could take", model);
  add_count(command, "--runs", options.runs, "How many runs to take medians of; the default fills a second");
  command.add_option("--trace", options.trace, "Write a trace for Perfetto or chrome://tracing")->option_text("FILE");
  command.add_option("--html", options.page, "Write a page with the graph and the timeline")->option_text("FILE");
  command.callback([&] { profile(model, options); });
}

CLI::App& add_compare(CLI::App& app, ModelOptions& model, CompareOptions& options) {
  CLI::App& command = add_command(
      app, "compare", "Check a device or a precision against another, and find the first node that diverges", model);
  command
      .add_option("--baseline", options.baseline_device,
                  "The device to trust; the default is cpu, or reference if cpu at exact precision is being checked")
      ->option_text("NAME");
  command.add_option("--baseline-precision", options.baseline_precision, "The default is exact")
      ->option_text("exact|fast");
  command
      .add_option("--tolerance", options.tolerance,
                  "The largest difference allowed, as a share of a tensor's largest value; the default is 1e-3, or "
                  "2e-2 with fast precision")
      ->option_text("SHARE");
  return command;
}

int dispatch(int argc, char** argv) {
  CLI::App app("Runs TFLite and ONNX models.", "tercel");
  app.set_version_flag("--version", "tercel " TERCEL_VERSION);
  app.footer(exit_codes);
  app.require_subcommand(1);
  ModelOptions model;

  RunOptions run_options;
  CLI::App& run_command = add_command(app, "run", "Run a model once, and print or save its outputs", model);
  run_command.add_option("--labels", run_options.labels, "A label a line; the default is the model's own, if any")
      ->option_text("FILE");
  add_count(run_command, "--top", run_options.top, "How many classes to print; the default is 5");
  run_command.add_option("-o,--output", run_options.output_folder, "Write each output there as a .npy file")
      ->option_text("FOLDER");
  run_command.callback([&] { run(model, run_options); });

  BenchOptions bench_options;
  CLI::App& bench_command =
      add_command(app, "bench", "Time a model and its steps; inputs without a file get seeded noise", model);
  add_count(bench_command, "--runs", bench_options.runs, "How many runs to time; the default fills a second");
  bench_command.callback([&] { bench(model, bench_options); });

  add_command(app, "inspect", "List a model's ports, operators, work and memory, and all that is unsupported", model)
      .callback([&] { inspect(model); });

  ProfileOptions profile_options;
  add_profile(app, model, profile_options);

  int status = 0;
  CompareOptions compare_options;
  add_compare(app, model, compare_options).callback([&] {
    status = compare(model, compare_options) ? 0 : outputs_differ;
  });

  double tune_seconds = 60;
  add_command(app, "tune", "Time other kernels for a model on a GPU, and keep the best for later runs", model)
      .callback([&] { tune(model, tune_seconds); })
      ->add_option("--seconds", tune_seconds, "How long to search; the default is 60")
      ->option_text("N");

  app.add_subcommand("devices", "List the devices that models can run on")
      ->callback([&] { list_devices(model.json); })
      ->add_flag("--json", model.json, "Print JSON");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_code(ErrorKind::invalid_argument);
  }
  if (std::fflush(stdout) != 0) throw Error(ErrorKind::io, "cannot write to standard output");
  return status;
}

int complain(const char* message, int code) {
  std::fflush(stdout);
  std::istringstream lines(message);
  std::cerr << "tercel: ";
  for (std::string line; std::getline(lines, line);) std::cerr << printable(line) << '\n';
  return code;
}

}  // namespace
}  // namespace tercel::cli

int main(int argc, char** argv) {
  using namespace tercel::cli;
  try {
    return dispatch(argc, argv);
  } catch (const tercel::Error& error) {
    return complain(error.what(), exit_code(error.kind()));
  } catch (const std::bad_alloc&) {
    return complain("out of memory", exit_code(tercel::ErrorKind::out_of_memory));
  } catch (const std::exception& error) {
    return complain(error.what(), 1);
  }
}
