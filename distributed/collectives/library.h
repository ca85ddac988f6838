// A shared library whose functions are found at run time.
#pragma once

#include <dlfcn.h>

namespace hr::collectives {

class Library {
 public:
  // If it cannot be loaded, dlerror says why. It is never unloaded.
  explicit Library(const char* path) : handle_(dlopen(path, RTLD_NOW | RTLD_LOCAL)) {}

  bool is_loaded() const { return handle_ != nullptr; }
  // The first name that was not found, or null.
  const char* missing() const { return missing_; }

  template <class T>
  void Find(T& pointer, const char* name) {
    pointer = reinterpret_cast<T>(dlsym(handle_, name));
    if (pointer == nullptr && missing_ == nullptr) missing_ = name;
  }

 private:
  void* handle_;
  const char* missing_ = nullptr;
};

}  // namespace hr::collectives
