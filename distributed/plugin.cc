// What the engine finds when it loads libheadrace_distributed.so.
#include "graph/plugin.h"

#include "distributed/cluster.h"
#include "distributed/server.h"

HR_PLUGIN();

namespace hr::distributed {
namespace {

const RegisteredDistributed kRegistered({OpenCluster, StartServer, ReadTfConfig, TellToStop, ResetCluster});

}  // namespace
}  // namespace hr::distributed
