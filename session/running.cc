#include "session/running.h"

namespace hr {

const Running*& Running::Innermost() {
  thread_local const Running* innermost = nullptr;
  return innermost;
}

}  // namespace hr
