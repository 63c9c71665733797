#include "base/fork.hpp"

#include <pthread.h>

namespace tercel {
namespace {

int forks = 0;
std::mutex recovering;

[[maybe_unused]] const int registration = pthread_atfork(nullptr, nullptr, [] {
  ++forks;
  std::construct_at(&recovering);
});

}  // namespace

int generation() { return forks; }
std::mutex& recovery_mutex() { return recovering; }

}  // namespace tercel
