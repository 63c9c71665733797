#pragma once

#include <cstdlib>
#include <string>

namespace tercel::test {

// Sets an environment variable for as long as it lives. Tercel takes an empty one as unset.
class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) {
    if (const char* earlier = std::getenv(name)) earlier_ = earlier;
    setenv(name, value, 1);
  }
  ~Variable() { setenv(name_, earlier_.c_str(), 1); }

 private:
  const char* name_;
  std::string earlier_;
};

}  // namespace tercel::test
