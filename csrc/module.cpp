// The Python module: importing it registers the ops. It also holds the hooks that need Python.
#include <pthread.h>
#include <pybind11/pybind11.h>

#include "backends/cpu/allocator.h"
#include "backends/cpu/threads.h"
#include "core/memory.h"

namespace py = pybind11;

namespace {

// Never released: an op may still be running while the interpreter shuts down.
PyObject* poll_callback = nullptr;

void poll(int64_t done, int64_t total) {
  const py::gil_scoped_acquire gil;
  try {
    py::handle{poll_callback}(done, total);  // running any Python code runs the signal handlers
  } catch (py::error_already_set& error) {
    // A Python exception cannot pass through torch's dispatcher, so it waits for the op's caller.
    py::handle{poll_callback}.attr("hold")(error.value());
    throw std::runtime_error("relcore: the op was interrupted");
  }
}

class MemoryError : public py::builtin_exception {
 public:
  using builtin_exception::builtin_exception;
  void set_error() const override { PyErr_SetString(PyExc_MemoryError, what()); }
};

void throw_for_python(relcore::PythonError kind, const char* text) {
  if (kind == relcore::PythonError::kMemory) throw MemoryError(text);
  throw py::value_error(text);
}

std::mutex& cache_mutex() { return relcore::cpu::BlockCache::instance().mutex(); }

}  // namespace

PYBIND11_MODULE(_native, m) {
  pthread_atfork([] { cache_mutex().lock(); }, [] { cache_mutex().unlock(); },
                 [] {
                   cache_mutex().unlock();
                   relcore::cpu::is_forked_child = true;
                 });
  relcore::thrower = throw_for_python;
  m.attr("thrower") = reinterpret_cast<uintptr_t>(relcore::thrower);
  m.attr("compiler") = __VERSION__;
  m.attr("cuda_architectures") = RELCORE_CUDA_ARCHITECTURES;
  m.def("set_poll", [](py::object callback) {
    poll_callback = callback.release().ptr();
    relcore::poll_hook = poll;
  });
  m.def("has_started_threads", [] { return relcore::cpu::has_started_threads.load(); });
  m.def("room_in_cgroups", relcore::room_in_cgroups);
  m.def("memory_allows", [](double bytes) { return relcore::MemoryLimit().allows(bytes); });
  m.def("memory_limit", [] { return relcore::MemoryLimit().bytes(); });
}
