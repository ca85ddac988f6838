#pragma once

namespace hr::python {

// Whether this thread is inside `debug.check_numerics()`.
inline thread_local bool checks_numerics = false;

}  // namespace hr::python
