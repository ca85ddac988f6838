// Functions that a node keeps, to be called after its run has ended, as those of input pipelines are.
//
// In a file, an attr such as `f` names a function of the library, and what the function captures is among the node's
// inputs. Here the node has a second attr, with a serialized GraphDef whose library holds that function first, and then
// all that it uses. So the node is whole by itself: passes copy it, and tasks receive it, as they do any other.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "graph/op.h"

namespace headrace {
class GraphDef;
class NodeDef;
}  // namespace headrace

namespace hr {

struct ImportJob;

// The second attr, which is a vector of bytes.
inline constexpr std::string_view kLibraryAttrPrefix = "_library_of_";
inline std::string LibraryAttr(std::string_view role) { return absl::StrCat(kLibraryAttrPrefix, role); }

// The nodes in that library have this attr, which files never get: see Node::declared_at.
inline constexpr std::string_view kLineAttr = "_declared_at";

// A trait for Op::With, which declares both attrs.
std::function<void(Op&)> KeepsFunction(std::string role);

struct Closure {
  Attr function;
  Attr library;
  Values captures;  // its last arguments
};

// Makes a function of the nodes that `body` adds. They stay in the graph, in a region that no run or export sees.
absl::StatusOr<Closure> Enclose(Graph& graph, const std::string& name, absl::Span<const internal::TensorInfo> args,
                                absl::FunctionRef<Values(const Values&)> body);
// Makes a function without arguments of all that `result` depends on, which must not be a feed, a variable or a table.
absl::StatusOr<Closure> EncloseWhole(Value result, const std::string& name);

// For import: gives a node of such an op its second attrs.
absl::Status AttachLibraries(ImportJob& job, NodeSpec& spec);
// Whether that failed. The node's status then says why.
bool LacksLibrary(const Node& node);
// For export: adds the node's functions to `proto`, whose functions have `names`. If a name is taken by another, they
// get new ones, in `def` too.
void DetachLibraries(const Node& node, headrace::NodeDef& def, headrace::GraphDef& proto,
                     absl::flat_hash_set<std::string>& names, bool keeps_lines);

}  // namespace hr
