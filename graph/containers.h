// The state that nodes declare, such as variables and tables, is kept by attr `container`, so that each container can
// be dropped alone.
#pragma once

#include <memory>
#include <string>

#include "graph/graph.h"
#include "graph/resources.h"

namespace hr {

inline std::shared_ptr<Resources> FindContainer(Resources& all, const std::string& name) {
  return all.Find<Resources>("container:" + name);
}

// As Resources::Find, in the container of a checked node.
template <class T>
std::shared_ptr<T> FindInContainer(Resources& all, const Node& declaration, const std::string& key) {
  return FindContainer(all, declaration.attr<std::string>("container"))->template Find<T>(key);
}

}  // namespace hr
