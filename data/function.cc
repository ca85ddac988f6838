#include "data/function.h"

#include <map>

#include "graph/attr_proto.h"
#include "graph/closures.h"
#include "graph/import.h"
#include "graph/sources.h"
#include "graph/variables.h"
#include "ops/random_turn.h"
#include "session/call.h"
#include "session/routine.h"

namespace hr::data {
namespace {

// The finaliser of SplitMix64.
uint64_t Mix(uint64_t key, uint64_t number) {
  uint64_t bits = key + number * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

headrace::NodeDef& AddNode(headrace::GraphDef& proto, const std::string& name, const NodeSpec& spec) {
  headrace::NodeDef& def = *proto.add_node();
  def.set_name(name);
  def.set_op(spec.op);
  for (const auto& [key, attr] : spec.attrs) AttrToProto(attr, (*def.mutable_attr())[key]);
  return def;
}

// The same variable, for another graph.
NodeSpec Redeclared(const Node& variable) {
  NodeSpec spec = CopySpec(variable, {});
  if (variable.attr<std::string>("shared_name").empty()) spec.attrs["shared_name"] = variable.name();
  return spec;
}

}  // namespace

// The function in a graph of its own, with a routine for each combination of ranks that it is called with.
class Function::Body {
 public:
  // Only the first call counts. `captures` are the node's inputs.
  absl::Status Read(SessionState& session, const Node& node, const Tensor& library, absl::Span<const Value> captures) {
    std::call_once(read_, [&] {
      session_ = &session;
      label_ = Label(node);
      library_ = library;
      services_ = {1, &session.constants, &session.resources, session.passes->has(Pass::kWinograd)};
      status_ = Import(node.name(), captures);
    });
    return status_;
  }

  Item Run(const Element& feeds, Stop& stop) {
    HR_ASSIGN_OR_RETURN(const std::shared_ptr<Routine> routine, RoutineFor(feeds, stop));
    DeviceWork devices;
    const internal::RunState state = {.stop = &stop, .devices = &devices};
    return Routine::Activation(*routine, services_).Run(feeds, RunContext(state));
  }

 private:
  absl::Status Import(const std::string& name, absl::Span<const Value> captures) {
    headrace::GraphDef proto;
    HR_REQUIRE(library_.dtype() == kUint8 &&
                   proto.ParseFromArray(library_.raw(), static_cast<int>(library_.num_bytes())) &&
                   proto.node_size() == 0 && proto.library().function_size() > 0,
               "its function is damaged");
    const headrace::OpDef& signature = proto.library().function(0).signature();
    const int first = signature.input_arg_size() - static_cast<int>(captures.size());
    HR_REQUIRE(first >= 0, "its function takes ", signature.input_arg_size(), " arguments, and captures ",
               captures.size());
    headrace::NodeDef& call = AddNode(proto, name, {"StatefulPartitionedCall"});
    (*call.mutable_attr())["f"].mutable_func()->set_name(signature.name());
    std::vector<std::string> fed;
    for (int i = 0; i < signature.input_arg_size(); ++i) {
      const Node* variable =
          i >= first && captures[i - first].dtype() == kResource ? FindVariable(captures[i - first]) : nullptr;
      const auto dtype = static_cast<DType>(signature.input_arg(i).type());
      call.add_input(absl::StrCat(name, "/argument_", i));
      AddNode(proto, call.input(i),
              variable != nullptr ? Redeclared(*variable) : PlaceholderSpec(dtype, Shape::Unknown()));
      if (variable == nullptr) fed.push_back(call.input(i));
    }
    HR_ASSIGN_OR_RETURN(const ImportedNodes nodes, ImportProto(graph_, std::move(proto), {}));
    for (const std::string& arg : fed) {
      HR_RETURN_IF_ERROR(nodes.at(arg)->status());
      args_.push_back(nodes.at(arg)->output());
    }
    const Node& called = *nodes.at(name);
    HR_RETURN_IF_ERROR(called.status());
    HR_REQUIRE(called.num_outputs() > 0, "its function has no results");
    end_ = GraphEditor::AddInternal(graph_, {.op = "IdentityN", .inputs = OutputsOf(called), .name = name + "/results"},
                                    nullptr);
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<Routine>> RoutineFor(const Element& feeds, Stop& stop) {
    HR_REQUIRE(feeds.size() == args_.size(), label_, ": its function takes ", args_.size(), " tensors, and is given ",
               feeds.size());
    Ints ranks;
    for (size_t i = 0; i < feeds.size(); ++i) {
      HR_REQUIRE(feeds[i].dtype() == args_[i].dtype(), label_, ": argument ", i, " of its function must be ",
                 args_[i].dtype(), ", but is ", feeds[i].dtype());
      ranks.push_back(feeds[i].shape().rank());
    }
    std::unique_lock lock(mutex_);
    if (const auto found = routines_.find(ranks); found != routines_.end()) return found->second;
    lock.unlock();
    absl::StatusOr<std::shared_ptr<const Program>> program = Compile(ranks, stop);
    HR_RETURN_IF_ERROR(stop.status());
    auto routine = std::make_shared<Routine>(std::move(program), std::make_shared<ArenaPool>());
    lock.lock();
    return routines_.try_emplace(ranks, std::move(routine)).first->second;
  }

  absl::StatusOr<std::shared_ptr<const Program>> Compile(const Ints& ranks, Stop& stop) const {
    std::vector<FeedSpec> feeds;
    feeds.reserve(args_.size());
    for (size_t i = 0; i < args_.size(); ++i)
      feeds.push_back({args_[i], args_[i].dtype(), Shape::OfRank(static_cast<int>(ranks[i]))});
    // A result may be a dataset, which Prune would refuse to fetch.
    HR_ASSIGN_OR_RETURN(Subgraph graph, Prune(feeds, {}, {end_}));
    const Node* end = graph.targets.empty() ? nullptr : graph.targets.back();
    HR_REQUIRE(end != nullptr && end->op_name() == end_->op_name(), label_, ": its function may have no result");
    graph.fetches = end->inputs();
    graph.targets.pop_back();
    for (const Value result : graph.fetches) {
      HR_REQUIRE(result.dtype() != kResource, label_, ": its function cannot return a handle");
    }
    HR_ASSIGN_OR_RETURN(graph, Sequence(std::move(graph)));

    const SessionOptions options = {.allow_soft_placement = true, .gpus = std::vector<int>()};
    DeviceSet host(options);
    HR_RETURN_IF_ERROR(host.Open());
    return CompileSequenced(std::move(graph), {graph_, options, host, *session_->passes, session_->constants, stop});
  }

  std::once_flag read_;
  absl::Status status_;
  SessionState* session_ = nullptr;
  Services services_;
  std::string label_;
  Tensor library_;  // so that no other gets its address

  Graph graph_;
  Values args_;
  const Node* end_ = nullptr;  // reads the results

  std::mutex mutex_;
  absl::flat_hash_map<Ints, std::shared_ptr<Routine>> routines_;
};

absl::StatusOr<Function> Function::Bind(const Patron& patron, const Node& node, std::string_view role, int first,
                                        absl::Span<const Tensor> captured) {
  const auto& library = node.attr<Tensor>(LibraryAttr(role));
  const auto captures = absl::MakeSpan(node.inputs()).subspan(first, captured.size());
  std::string key = absl::StrCat("function:", node.name(), ":", reinterpret_cast<uintptr_t>(library.raw()));
  Element values;
  for (size_t i = 0; i < captured.size(); ++i) {
    captured[i] ? values.push_back(captured[i]) : absl::StrAppend(&key, ":", VariableKey(*FindVariable(captures[i])));
  }
  Function function;
  function.body_ = patron.own().Find<Body>(key);
  HR_RETURN_IF_ERROR(function.body_->Read(patron.session(), node, library, captures));
  function.captured_ = std::make_shared<const Element>(std::move(values));
  function.passes_ = std::make_shared<std::atomic<uint64_t>>();
  if (const ops::RandomTurn* turn = ops::RandomTurn::Current()) function.key_ = turn->number();
  return function;
}

Function Function::ForPass() const {
  Function copy = *this;
  copy.key_ = Mix(key_, ++*passes_);
  return copy;
}

Item Function::Call(const Element& args, uint64_t number, Stop& stop) const {
  const ops::RandomTurn turn(Mix(key_, number));
  if (captured_->empty()) return body_->Run(args, stop);
  Element feeds = args;
  feeds.insert(feeds.end(), captured_->begin(), captured_->end());
  return body_->Run(feeds, stop);
}

Item Function::Apply(const Element& element, Stream& from, Stop& stop) {
  Item result = Call(element, calls_, stop);
  if (WasStopped(result.status(), stop)) {
    from.PutBack(element);
  } else {
    ++calls_;
  }
  return result;
}

absl::StatusOr<Tensor> OnlyScalar(Item result, DType dtype, std::string_view label) {
  HR_RETURN_IF_ERROR(result.status());
  Tensor& first = result->front();
  HR_REQUIRE(result->size() == 1 && first.dtype() == dtype && first.shape().rank() == 0, label,
             ": its function must return one scalar of ", dtype, ", but returned ", first.dtype(), first.shape(),
             result->size() > 1 ? " and more" : "");
  return std::move(first);
}

}  // namespace hr::data
