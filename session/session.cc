#include "session/session.h"

#include <list>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "session/call.h"

namespace hr {
namespace {

// A request is its feeds, fetches and targets in one list, with this after the first two parts, and after the third
// if the results are to stay where they are computed.
constexpr Value kEndOfPart = {};

absl::Status AppendValue(const Graph& graph, const ValueRef& ref, Values& request) {
  if (ref.handle.node != nullptr) {
    request.push_back(ref.handle);
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(request.emplace_back(), graph.FindValue(ref.name));
  return absl::OkStatus();
}

// The result is valid until this thread's next request. Its memory is kept, so that a warm run allocates none.
template <class Feeds, class Where>
absl::StatusOr<const Values*> Resolve(const Graph& graph, Feeds feeds, Where where, absl::Span<const ValueRef> fetches,
                                      absl::Span<const NodeRef> targets, Results results = Results::kOnHost) {
  thread_local Values request;
  request.clear();
  for (const auto& feed : feeds) HR_RETURN_IF_ERROR(AppendValue(graph, std::invoke(where, feed), request));
  request.push_back(kEndOfPart);
  for (const ValueRef& fetch : fetches) HR_RETURN_IF_ERROR(AppendValue(graph, fetch, request));
  request.push_back(kEndOfPart);
  for (const NodeRef& target : targets) {
    HR_ASSIGN_OR_RETURN(const Node* node, target.handle != nullptr ? target.handle : graph.FindNode(target.name));
    request.push_back({node, -1});
  }
  if (results == Results::kWhereComputed) request.push_back(kEndOfPart);
  return &request;
}

absl::StatusOr<Request> Unpack(const Graph& graph, const Values& packed) {
  const auto lock = GraphEditor::LockToRead(graph);
  Request request;
  int part = 0;
  for (const Value value : packed) {
    if (value == kEndOfPart) {
      ++part;
      continue;
    }
    if (!graph.contains(value.node) && &value.graph() == &graph) return value.status();  // a faulty value
    HR_REQUIRE(
        graph.contains(value.node) && (part == 2 || (value.index >= 0 && value.index < value.node->num_outputs())),
        "A feed, fetch or target is not in the session's graph");
    if (part == 2) {
      request.targets.push_back(value.node);
    } else {
      (part == 0 ? request.feeds : request.fetches).push_back(value);
    }
  }
  if (part == 3) request.results = Results::kWhereComputed;
  return request;
}

}  // namespace

// The most recently used calls. A Callable keeps its own alive when it drops out of here.
class Session::Calls {
 public:
  absl::StatusOr<std::shared_ptr<Call>> Find(const Session& session, const Values& packed) {
    constexpr size_t kMostCalls = 256;
    const std::lock_guard lock(mutex_);
    if (session.state_->closed.cancelled()) return SessionClosed();
    if (const auto found = index_.find(packed); found != index_.end()) {
      recent_.splice(recent_.begin(), recent_, found->second);
      return found->second->second;
    }
    HR_ASSIGN_OR_RETURN(Request request, Unpack(session.graph_, packed));
    if (recent_.size() == kMostCalls) {
      index_.erase(recent_.back().first);
      recent_.pop_back();
    }
    recent_.emplace_front(packed, std::make_shared<Call>(session.state_, std::move(request)));
    index_[packed] = recent_.begin();
    return recent_.front().second;
  }

  void Clear() {
    const std::lock_guard lock(mutex_);
    for (const auto& [request, call] : recent_) call->Clear();
    index_.clear();
    recent_.clear();
  }

 private:
  using List = std::list<std::pair<Values, std::shared_ptr<Call>>>;

  std::mutex mutex_;
  List recent_;
  absl::flat_hash_map<Values, List::iterator> index_;
};

Session::Session(const Graph& graph, const SessionOptions& options)
    : graph_(graph), state_(std::make_shared<SessionState>(graph, options)), calls_(std::make_unique<Calls>()) {}

Session::~Session() { Close(); }

absl::StatusOr<std::vector<Tensor>> Session::Run(absl::Span<const Feed> feeds, absl::Span<const ValueRef> fetches,
                                                 absl::Span<const NodeRef> targets, const RunOptions& options) {
  HR_ASSIGN_OR_RETURN(const Values* request, Resolve(graph_, feeds, &Feed::where, fetches, targets));
  HR_ASSIGN_OR_RETURN(const std::shared_ptr<Call> call, calls_->Find(*this, *request));
  return call->Run([&](int i) -> const Tensor& { return feeds[i].tensor; }, options);
}

absl::StatusOr<Callable> Session::MakeCallable(absl::Span<const ValueRef> feeds, absl::Span<const ValueRef> fetches,
                                               absl::Span<const NodeRef> targets) {
  return MakeCallable(feeds, fetches, targets, Results::kOnHost);
}

absl::StatusOr<Callable> Session::MakeCallable(absl::Span<const ValueRef> feeds, absl::Span<const ValueRef> fetches,
                                               absl::Span<const NodeRef> targets, Results results) {
  HR_ASSIGN_OR_RETURN(const Values* request, Resolve(graph_, feeds, std::identity(), fetches, targets, results));
  HR_ASSIGN_OR_RETURN(std::shared_ptr<Call> call, calls_->Find(*this, *request));
  return Callable(std::move(call));
}

absl::StatusOr<std::string> Session::Explain(absl::Span<const Feed> feeds, absl::Span<const ValueRef> fetches,
                                             absl::Span<const NodeRef> targets) {
  HR_ASSIGN_OR_RETURN(const Values* request, Resolve(graph_, feeds, &Feed::where, fetches, targets));
  HR_ASSIGN_OR_RETURN(const std::shared_ptr<Call> call, calls_->Find(*this, *request));
  return call->Explain([&](int i) -> const Tensor& { return feeds[i].tensor; });
}

absl::StatusOr<std::vector<DeviceInfo>> Session::ListDevices() const {
  HR_ASSIGN_OR_RETURN(const std::shared_ptr<Cluster> cluster, state_->cluster);
  if (Stop stop(state_->options.timeout, nullptr, &state_->closed, nullptr); cluster) return cluster->ListDevices(stop);
  HR_RETURN_IF_ERROR(state_->devices.Open());
  return state_->devices.List();
}

void Session::Close() {
  state_->closed.Cancel();
  calls_->Clear();
  state_->Close();
}

absl::StatusOr<std::vector<Tensor>> Callable::operator()(absl::Span<const Tensor> feeds,
                                                         const RunOptions& options) const {
  HR_REQUIRE(feeds.size() == call_->request().feeds.size(), "The callable takes ", call_->request().feeds.size(),
             " feeds, but was given ", feeds.size());
  return call_->Run([&](int i) -> const Tensor& { return feeds[i]; }, options);
}

}  // namespace hr
