// A link that we have dialled to a task, with the greeting that opens it.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

#include "core/await.h"
#include "distributed/link.h"
#include "distributed/tasks.h"

namespace hr::distributed {

// For how long a task is waited for, unless the session has a timeout. Tasks may start in any order.
inline constexpr absl::Duration kPatience = absl::Seconds(14);

inline Task TaskOf(const wire::Task& proto) { return {proto.job(), proto.index(), proto.address()}; }
void Write(const Task& task, wire::Task& proto);

// Thread-safe. The link closes with it.
class Connection {
 public:
  // If `task` has a job, whoever answers must be that task. The listener hears nothing before the welcome, and its
  // errors name the task.
  Connection(const Task& task, const Security& security, const Link::Listener& listener);
  Connection(const Connection&) = delete;
  ~Connection();

  // Waits until `deadline` for the welcome, which lives as long as this does. Errors name the task.
  absl::StatusOr<const wire::Welcome*> Welcome(Stop& stop, absl::Time deadline) const;
  // OK until the link has closed.
  absl::Status status() const;
  absl::Status Send(Message message) const { return link_->Send(std::move(message)); }
  void Close() const;

 private:
  struct State {
    Task task;
    std::mutex mutex;
    std::condition_variable changed;
    std::optional<wire::Welcome> welcome;
    absl::Status status;
  };

  std::shared_ptr<State> state_;
  std::shared_ptr<Link> link_;
};

}  // namespace hr::distributed
