// A session's connections to the tasks of its cluster, and the requests that it has under way on them.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "distributed/connection.h"
#include "session/session.h"

namespace hr::distributed {

// Tasks are known by their places in Members::tasks. Thread-safe.
class Client : public std::enable_shared_from_this<Client> {
 public:
  struct Members {
    std::vector<Task> tasks;
    int target = 0;
  };

  struct Request {
    int task;
    std::shared_ptr<Connection> connection;
    Message message;  // on return, the reply
  };

  // It connects to nothing yet.
  static absl::StatusOr<std::shared_ptr<Client>> Open(const SessionOptions& options);

  const SessionOptions& options() const { return options_; }
  // Asks the target, the first time. The result lives as long as the client.
  absl::StatusOr<const Members*> FindMembers(Stop& stop);
  // Sets the connection of each request, once FindMembers has succeeded. One that has been lost is made anew. If its
  // task has been restarted since, and so has lost its variables, the error is kAborted.
  absl::Status Connect(std::vector<Request>& requests, Stop& stop);
  // Sends the messages as one step, and waits for all the replies. After an error the other tasks are told to give up.
  absl::Status Exchange(std::vector<Request>& requests, Stop& stop);
  void Close();

 private:
  struct Pending {
    std::vector<Request>& requests;
    std::vector<bool> is_done;
    size_t waiting;
    absl::Status status;  // the first error
    std::condition_variable changed;
  };

  Client(const SessionOptions& options, std::string address, Security security);

  absl::Time Deadline() const;
  // These need the lock. The task is negative for the target, as long as that is not known.
  std::shared_ptr<Connection> Dial(const Task& task, int number);
  void Settle(Pending& pending, size_t place, const absl::Status& status);
  std::string Awaited(const Pending& pending) const;

  absl::Status OnMessage(int task, Message message);
  void OnClosed(int task, const absl::Status& status);

  const SessionOptions options_;
  const std::string address_;
  const Security security_;

  std::mutex mutex_;
  bool is_closed_ = false;
  Members members_;
  std::map<int, std::shared_ptr<Connection>> connections_;
  std::map<int, uint64_t> incarnations_;
  uint64_t next_step_;
  absl::flat_hash_map<uint64_t, Pending*> pending_;
};

}  // namespace hr::distributed
