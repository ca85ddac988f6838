#include "session/session_state.h"

#include <algorithm>

#include "core/machine.h"
#include "core/thread_pool.h"
#include "session/environment.h"

namespace hr {

SessionState::SessionState(const Graph& graph, const SessionOptions& given)
    : graph(&graph),
      options(given),
      devices(given),
      passes(given.optimize ? PassesFromEnvironment() : Passes()),
      cluster(OpenCluster(given)) {
  options.threads = std::min(given.threads > 0 ? given.threads : UsableCores(), kMaxThreads);
  if (!given.confine_to.empty()) resources.files = FileAccess(given.confine_to);
}

void SessionState::Close() {
  closed.Cancel();
  arenas.Clear();
  resources.Clear();
  constants.Sweep();
  devices.Close();
  if (cluster.ok() && *cluster != nullptr) (*cluster)->Close();
}

Services SessionState::ServicesFor(const Program& program) {
  return {options.threads, &constants, &resources, program.passes.has(Pass::kWinograd)};
}

}  // namespace hr
