// One combination of feeds, fetches and targets, with everything that has been compiled for it.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "session/frame.h"
#include "session/plan_cache.h"
#include "session/session_state.h"

namespace hr {

// Thread-safe. No lock is held while it compiles or runs, so threads that meet a new shape together each plan it.
class Call {
 public:
  Call(std::shared_ptr<SessionState> session, Request request)
      : session_(std::move(session)), request_(std::move(request)) {}
  // For a task's part of a program, which is compiled already.
  Call(std::shared_ptr<SessionState> session, std::shared_ptr<const Program> program)
      : session_(std::move(session)), request_{program->graph.feeds}, program_(std::move(program)) {}

  const Request& request() const { return request_; }
  absl::StatusOr<std::vector<Tensor>> Run(FeedReader feed, const RunOptions& options);
  // See Session::Explain.
  absl::StatusOr<std::string> Explain(FeedReader feed);
  // Drops the plans and frames.
  void Clear();

 private:
  absl::StatusOr<std::vector<Tensor>> RunObserved(FeedReader feed, const RunOptions& options);
  // These take an observer, or null.
  absl::StatusOr<std::vector<Tensor>> Dispatch(FeedReader feed, const RunOptions& options, Observer* observer);
  absl::StatusOr<std::vector<Tensor>> RunInHalves(FeedReader feed, const RunOptions& options, Observer* observer);
  absl::StatusOr<std::vector<Tensor>> RunHere(FeedReader feed, const RunOptions& options, Observer* observer);
  absl::StatusOr<std::vector<Tensor>> RunOnCluster(FeedReader feed, const RunOptions& options, Observer* observer);
  absl::StatusOr<std::vector<Tensor>> RunInFrame(Frame& frame, FeedReader feed, const RunOptions& options,
                                                 Observer* observer);
  void Split();
  Stop StopFor(const RunOptions& options) const;
  // The call for feeds that lie where these do.
  absl::StatusOr<Call*> FindVariant(FeedReader feed);
  absl::StatusOr<std::shared_ptr<const Plan>> FindPlan(FeedReader feed, Stop& stop);

  const std::shared_ptr<SessionState> session_;
  const Request request_;
  const std::shared_ptr<const Program> program_;

  std::once_flag split_;
  std::unique_ptr<Call> inlets_, rest_;  // null if it runs whole: see session/inlets.h

  PlanCache plans_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Frame>> idle_frames_;
  absl::flat_hash_map<std::vector<Queue*>, std::unique_ptr<Call>> variants_;
  absl::flat_hash_map<int, std::unique_ptr<Call>> watched_;                    // by Watching::number
  absl::flat_hash_map<Ints, std::shared_ptr<RemoteProgram>> remote_programs_;  // by the feeds' types and ranks
};

}  // namespace hr
