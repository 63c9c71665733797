// The command line and the exit codes.
#include <CLI/CLI.hpp>
#include <iostream>
#include <limits>

#include "commands.hpp"

namespace tercel::cli {
namespace {

constexpr const char* exit_codes =
    "Exit codes: 0 success, 1 another failure, 2 a wrong argument or input, 3 a file that cannot be read or written,\n"
    "4 an invalid model, 5 an unsupported model, 6 too little memory, 7 a device that is missing or failed.";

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
  command.add_option("MODEL", model.path, "A TFLite or ONNX file")->required()->type_name("");
  command.add_option("INPUT", inputs.files, "Pictures or .npy files, in the inputs' order or as NAME=FILE")
      ->type_name("");
  add_list(command, "--mean", inputs.scaling.mean,
           "Pixels (0 to 255) become (pixel - mean) / std, overriding the model's metadata; the default is 0")
      ->delimiter(',')
      ->option_text("M|R,G,B");
  add_list(command, "--std", inputs.scaling.deviation, "The default is 1")->delimiter(',')->option_text("S|R,G,B");
  add_list(command, "--shape", inputs.shapes, "For an input whose sizes vary, such as 1x3x480x640; may be repeated")
      ->option_text("[NAME=]SHAPE");
  command
      .add_option("--signature", model.signature, "Run this function of a TFLite file, with its names for the ports")
      ->option_text("NAME");
  command
      .add_option("--device", model.device,
                  "One that `tercel devices` lists, or gpu; the default is TERCEL_DEVICE, or cpu")
      ->option_text("NAME");
  command.add_option("--precision", model.precision, "The default is TERCEL_PRECISION, or exact")
      ->option_text("exact|fast");
  add_count(command, "--threads", model.threads, "The default is TERCEL_THREADS, or the cores available");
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
  bench_command.add_flag("--json", bench_options.json, "Print JSON");
  bench_command.callback([&] { bench(model, bench_options); });

  app.add_subcommand("devices", "List the devices that models can run on")->callback(list_devices);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_code(ErrorKind::invalid_argument);
  }
  if (std::fflush(stdout) != 0) throw Error(ErrorKind::io, "cannot write to standard output");
  return 0;
}

int complain(const char* message, int code) {
  std::cerr << "tercel: " << message << '\n';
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
