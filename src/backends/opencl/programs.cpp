#include "backends/opencl/programs.hpp"

#include <utility>

#include "backends/opencl/source.hpp"
#include "base/disk_cache.hpp"
#include "base/error.hpp"

namespace tercel::opencl {
namespace {

// Past this, the table starts anew. A program lives on for as long as a plan has one of its kernels.
constexpr size_t most_entries = 4096;

// Empty if the driver gives none.
std::string binary_of(cl_program program) {
  // These fail for a program of several devices.
  size_t size = 0;
  if (api().clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) != CL_SUCCESS) return {};
  std::string binary(size, '\0');
  char* data = binary.data();
  const cl_int status =
      api().clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof data, static_cast<void*>(&data), nullptr);
  return status == CL_SUCCESS ? binary : "";
}

}  // namespace

OwnedProgram Programs::load(const std::string& key, const char* options) const {
  const std::optional<std::string> binary = load_cached(key);
  if (!binary) return nullptr;
  const size_t size = binary->size();
  const auto* data = reinterpret_cast<const unsigned char*>(binary->data());
  OwnedProgram program(api().clCreateProgramWithBinary(context_, 1, &device_.id, &size, &data, nullptr, nullptr));
  if (program && api().clBuildProgram(program.get(), 1, &device_.id, options, nullptr, nullptr) != CL_SUCCESS)
    return nullptr;
  return program;
}

OwnedProgram Programs::compile(const std::string& source, const char* options) const {
  const char* characters = source.c_str();
  OwnedProgram program(checked("create a program", api().clCreateProgramWithSource, context_, 1, &characters, nullptr));
  const cl_int status = api().clBuildProgram(program.get(), 1, &device_.id, options, nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    const auto log = query<std::string>(api().clGetProgramBuildInfo, program.get(), device_.id, CL_PROGRAM_BUILD_LOG);
    fail(ErrorKind::device, device_.name, " cannot compile the kernels: ", log.substr(0, 2000));
  }
  check(status, "compile the kernels");
  return program;
}

OwnedProgram Programs::build(const std::string& source, const char* options) {
  const std::string key = text(device_.identity, options, '\n', source, '\0');
  if (OwnedProgram program = load(key, options)) {
    ++loaded_;
    return program;
  }
  OwnedProgram program = compile(source, options);
  ++compiled_;
  if (const std::string binary = binary_of(program.get()); !binary.empty()) store_cached(key, binary);
  return program;
}

void Programs::add(std::span<const KernelSource> sources, std::span<const std::string> keys, std::string_view options) {
  std::unordered_map<std::string, Entry> added;
  const auto program = std::make_shared<OwnedProgram>();
  std::string definitions;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i].options != options || entries_.contains(keys[i]) || added.contains(keys[i])) continue;
    const std::string name = text(sources[i].template_name(), '_', added.size());
    added[keys[i]] = {program, name};
    definitions += sources[i].definition(name);
  }
  *program = build(text("#define HAS_PTX ", int{device_.has_ptx}, "\n#define HAS_TENSOR ", int{device_.has_tensor},
                        '\n', template_text("common"), template_text("vendor"), definitions),
                   text("-cl-std=CL1.2 -cl-denorms-are-zero -w", options).c_str());
  entries_.merge(added);
}

std::vector<OwnedKernel> Programs::kernels(std::span<const KernelSource> sources) {
  const std::scoped_lock lock(mutex_);
  if (entries_.size() > most_entries) entries_.clear();
  std::vector<std::string> keys;
  for (const KernelSource& source : sources) keys.push_back(source.key());
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!entries_.contains(keys[i])) add(sources, keys, sources[i].options);
  }

  std::vector<OwnedKernel> kernels;
  for (const std::string& key : keys) {
    const Entry& entry = entries_.at(key);
    kernels.emplace_back(checked("create a kernel", api().clCreateKernel, entry.program->get(), entry.name.c_str()));
  }
  return kernels;
}

}  // namespace tercel::opencl
