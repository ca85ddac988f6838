// What a task does for its clients and its peers. All that a client has registered or begun ends with its link, and the
// variables stay.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "distributed/steps.h"
#include "distributed/threads.h"
#include "session/call.h"

namespace hr::distributed {

// Thread-safe.
class Worker : public std::enable_shared_from_this<Worker> {
 public:
  Worker(const SessionOptions& options, Security security);

  // Calls `listen`, which may still set the port of `self`. A greeting that comes meanwhile waits.
  absl::Status Open(absl::FunctionRef<absl::Status()> listen, const Task& self, const std::vector<Task>& cluster);
  // For a link that somebody has dialled.
  Link::Listener NewListener();

  bool AwaitExit(absl::Duration timeout);
  void Stop();

 private:
  struct Registered;
  struct Guest;

  absl::Status Handle(const std::shared_ptr<Guest>& guest, Link& link, Message message);
  absl::Status Greet(const std::shared_ptr<Guest>& guest, Link& link, const wire::Header& header);
  absl::Status Register(Guest& guest, const Message& message);
  absl::Status BeginRun(const std::shared_ptr<Guest>& guest, Link& link, Message message);
  absl::StatusOr<std::vector<Tensor>> Run(Registered& part, Step& step, const Message& message);
  absl::StatusOr<std::shared_ptr<Connection>> Reach(const Task& peer, hr::Stop& stop, absl::Time deadline);
  void ReportLoss(const Task& peer, const absl::Status& status);
  void Dismiss(Guest& guest);
  void Exit();
  void Reset(const wire::Reset& request);

  const Security security_;
  const Graph no_graph_;
  const std::shared_ptr<SessionState> state_;  // which all clients share, and with it the variables
  wire::Welcome welcome_;
  Steps steps_;
  Threads threads_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool should_exit_ = false;
  std::map<Guest*, std::weak_ptr<Link>> guests_;
  std::map<std::string, std::shared_ptr<Connection>> peers_;  // by name and address
};

}  // namespace hr::distributed
