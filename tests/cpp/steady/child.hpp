#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>

namespace tercel::test {

// Forks a process that does `work`, in which assertions count. One that hangs is ended after a minute.
inline pid_t start_child(const std::function<void()>& work) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error("cannot fork");
  if (child > 0) return child;
  alarm(60);
  EXPECT_NO_THROW(work());
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

// As `waitpid` gives it: 0 for a success, or the number of the signal.
inline int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

inline int status_in_child(const std::function<void()>& work) { return status_of(start_child(work)); }

}  // namespace tercel::test
