// The quantised types, which differ from plain integers only in name.
#pragma once

#include "core/dtype.h"

namespace hr {

// The integer type that has the elements of a quantised one. Any other type stays as it is.
constexpr DType PlainType(DType dtype) {
  switch (dtype) {
    case kQint8:
      return kInt8;
    case kQuint8:
      return kUint8;
    case kQint16:
      return kInt16;
    case kQuint16:
      return kUint16;
    case kQint32:
      return kInt32;
    default:
      return dtype;
  }
}

}  // namespace hr
