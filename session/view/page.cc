#include "session/view/page.h"

#include "absl/strings/str_replace.h"
#include "session/view/description.h"

namespace hr {

// The build makes these from files: see session/BUILD.bazel.
extern const char kPageFrame[], kPageStyle[], kPageScript[], kLayoutLibrary[], kLayoutLicence[];

std::string GraphPage(const Graph& graph, const PageOptions& options) {
  return absl::StrReplaceAll(kPageFrame, {{"{{style}}", kPageStyle},
                                          {"{{graph}}", Describe(graph, options).text()},
                                          {"{{licence}}", kLayoutLicence},
                                          {"{{library}}", kLayoutLibrary},
                                          {"{{script}}", kPageScript}});
}

}  // namespace hr
