// Writes nodes as NodeDefs, and the regions of loops and branches as functions.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "graph/graph.h"
#include "headrace/proto/graph.pb.h"

namespace hr {

using NodeDefs = google::protobuf::RepeatedPtrField<headrace::NodeDef>;

// As it is, it writes all of every node. The virtual functions let it write a part of a graph, or an edited one.
class Exporter {
 public:
  // Functions go into the library of `proto`, under names that are free there.
  explicit Exporter(headrace::GraphDef& proto);
  virtual ~Exporter() = default;

  // These take a node of the top level. The first writes a call as an IdentityN of its results, so the caller must
  // write its inner nodes too. The second writes it as its file had it, which needs the file's library.
  void Write(const Node& node);
  void WriteAsImported(const Node& node);

 protected:
  virtual std::string NameOf(const Node& node) const { return node.name(); }
  // How a top-level node spells an input, and how one in a function spells it after the node's name.
  virtual std::string SpellInGraph(Value value) const;
  virtual std::string SpellInFunction(Value value) const;
  virtual DType TypeOf(Value value) const { return value.dtype(); }
  virtual Shape ShapeOf(Value value) const { return value.shape(); }
  virtual bool IsWritten(const Node&) const { return true; }
  virtual bool KeepsLines() const { return false; }  // see kLineAttr

  // For a While, an If or a call: the outputs to keep, and what the regions read from outside and consist of.
  virtual std::vector<int> Kept(const Node& node) const;
  virtual Values Captures(const Node& flow) const;
  virtual std::vector<const Node*> Contents(const Region& region) const;

  // May change the last of `defs`, which was just written for a node that is no While, If or call, and add others.
  virtual void Edit(const Node&, NodeDefs&) {}

  // Adds a region of a While or an If to the library.
  virtual void WriteFunction(const std::string& name, const Node& node, const Region& region, const Values& captures);

  // The value under its number among the outputs that are kept.
  Value Renumbered(Value value) const;

 private:
  using Spelling = absl::FunctionRef<std::string(Value)>;

  void Write(const Node& node, Spelling spell, NodeDefs& defs);
  headrace::NodeDef Describe(const Node& node, const NodeSpec& spec, Spelling spell) const;
  headrace::NodeDef DescribeFlow(const Node& node, Spelling spell);
  std::string NameFunction(const Node& node, std::string_view role);
  std::vector<DType> TypesOf(const Values& values) const;

  headrace::GraphDef& proto_;
  absl::flat_hash_set<std::string> functions_;
};

}  // namespace hr
