#pragma once

#include <Python.h>
#include <unistd.h>

namespace hr::python {

// Lets other Python threads run for as long as it lives.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() { Acquire(); }

  // Runs Python's signal handlers. If one raises, this returns true and leaves the exception set.
  bool Interrupted() {
    Acquire();
    const bool raised = PyErr_CheckSignals() != 0;
    state_ = PyEval_SaveThread();
    return raised;
  }

 private:
  // While the interpreter exits, it ends a daemon thread that asks for the lock by unwinding its stack, which C++
  // frames would turn into an abort. The thread sleeps until the process is gone instead.
  void Acquire() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      for (;;) pause();
    }
  }

  PyThreadState* state_;
};

template <class Fn>
auto Unlocked(Fn fn) {
  const WithoutGil released;
  return fn();
}

}  // namespace hr::python
