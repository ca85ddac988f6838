#pragma once

#include <Python.h>
#include <unistd.h>

namespace hr::python {

// While the interpreter exits, it ends a daemon thread that asks for the lock by unwinding its stack, which C++ frames
// would turn into an abort. The thread sleeps until the process is gone instead.
template <class Acquire>
auto AcquireOrSleep(Acquire acquire) {
  try {
    return acquire();
  } catch (...) {
    for (;;) pause();
  }
}

// Holds the lock for as long as it lives.
class WithGil {
 public:
  WithGil() : state_(AcquireOrSleep(PyGILState_Ensure)) {}
  WithGil(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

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
  void Acquire() {
    AcquireOrSleep([this] { PyEval_RestoreThread(state_); });
  }

  PyThreadState* state_;
};

template <class Fn>
auto Unlocked(Fn fn) {
  const WithoutGil released;
  return fn();
}

}  // namespace hr::python
