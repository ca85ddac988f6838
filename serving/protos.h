// The serving messages, under a short name.
#pragma once

#include "headrace/proto/serving.pb.h"

namespace hr::serving {

namespace pb = tensorflow::serving;

}  // namespace hr::serving
