// Exceptions that reach Python as ValueError, IndexError and MemoryError.
#pragma once

#include <cstdio>
#include <new>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace relcore {

class SizeLimit : public std::bad_alloc {
 public:
  explicit SizeLimit(std::string text) : text_(std::move(text)) {}
  const char* what() const noexcept override { return text_.c_str(); }

 private:
  std::string text_;
};

// From 2.15 on, torch turns these into RuntimeError. So the Python module installs a function that
// throws one that gets through.
enum class PythonError : int { kValue, kMemory };
using Thrower = void (*)(PythonError, const char* text);
inline Thrower thrower = nullptr;

template <auto kOp, class... Arguments>
void with_python_errors(Arguments... arguments) {
  try {
    kOp(arguments...);
  } catch (const std::invalid_argument& error) {
    if (thrower) thrower(PythonError::kValue, error.what());
    throw;
  } catch (const std::bad_alloc& error) {
    if (thrower) thrower(PythonError::kMemory, error.what());
    throw;
  }
}

template <class Part>
std::string to_text(const Part& part) {
  if constexpr (std::is_integral_v<Part>) {
    return std::to_string(part);
  } else if constexpr (std::is_floating_point_v<Part>) {
    char text[32];
    std::snprintf(text, sizeof text, "%.3g", static_cast<double>(part));
    return text;
  } else {
    return part;
  }
}

template <class Error = std::invalid_argument, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Parts... parts) {
  std::string text;
  ((text += to_text(parts)), ...);
  throw Error(text);
}

template <class Error = std::invalid_argument, class... Parts>
void require(bool holds, Parts... parts) {
  if (!holds) fail<Error>(parts...);
}

}  // namespace relcore
