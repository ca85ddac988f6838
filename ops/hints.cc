// Ops that only give TensorFlow's runtime a hint, which this engine does not need.
#include "ops/common.h"

namespace hr::ops {
namespace {

// Here a read never copies. An op without outputs or state has nothing to run.
const RegisteredOp kDisableCopyOnRead = Op("DisableCopyOnRead", "resource: resource ->");

}  // namespace
}  // namespace hr::ops
