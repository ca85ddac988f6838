// The whole C++ interface. What these headers declare outside namespace hr::internal keeps working in later releases.
#pragma once

#include "core/cancellation.h"
#include "core/status.h"
#include "core/tensor.h"
#include "graph/build.h"
#include "graph/control_flow.h"
#include "graph/gradient.h"
#include "graph/graph.h"
#include "graph/graph_def.h"
#include "graph/op.h"
#include "graph/plugin.h"
#include "ops/builders.h"
#include "session/session.h"
#include "train/initializers.h"
#include "train/optimizer.h"
#include "train/saver.h"
#include "train/summary_writer.h"
