// A plugin for qemu-user that counts, by function, the instructions that the tercel command executes in Session::run.
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <map>
#include <string>

// Debian ships no header for this interface.
extern "C" {
size_t qemu_plugin_tb_n_insns(const void* block);
const void* qemu_plugin_tb_get_insn(const void* block, size_t index);
const char* qemu_plugin_insn_symbol(const void* instruction);
void qemu_plugin_register_vcpu_tb_exec_cb(void* block, void (*callback)(unsigned, void*), int flags, void* data);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, void*));
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t, void*), void* data);

extern const int qemu_plugin_version = 1;
}

namespace {

struct Block {
  uint64_t& total;
  size_t instructions;
  bool starts;
  bool stops;
};

std::map<std::string, uint64_t> totals;
std::deque<Block> blocks;
bool is_running = false;

void executed(unsigned /*core*/, void* data) {
  const Block& block = *static_cast<const Block*>(data);
  is_running = block.starts || (is_running && !block.stops);
  if (is_running) block.total += block.instructions;
}

void translated(uint64_t /*id*/, void* block) {
  const char* symbol = qemu_plugin_insn_symbol(qemu_plugin_tb_get_insn(block, 0));
  const std::string name = symbol != nullptr && *symbol != '\0' ? symbol : "libraries";
  blocks.push_back({totals[name], qemu_plugin_tb_n_insns(block), name == "_ZN6tercel7Session3runEv",
                    name.starts_with("_ZN6tercel3cli")});
  qemu_plugin_register_vcpu_tb_exec_cb(block, executed, 0, &blocks.back());
}

void report(uint64_t /*id*/, void* /*data*/) {
  for (const auto& [name, total] : totals) {
    if (total > 0) std::printf("counted %lu %s\n", total, name.c_str());
  }
  std::fflush(stdout);
}

}  // namespace

extern "C" int qemu_plugin_install(uint64_t id, const void* /*info*/, int /*count*/, char** /*arguments*/) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
  qemu_plugin_register_atexit_cb(id, report, nullptr);
  return 0;
}
