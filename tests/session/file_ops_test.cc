#include <filesystem>
#include <string>

#include "core/io/file.h"
#include "tests/support.h"

namespace hr::test {
namespace {

TEST(ConfinedSession, ReadsOnlyInsideItsFolderAndWritesNothing) {
  const std::string root = testing::TempDir() + "/confined_file_ops", folder = root + "/model";
  std::filesystem::create_directories(folder);
  ASSERT_TRUE(WriteFile(folder + "/words", "a\n").ok());
  ASSERT_TRUE(WriteFile(root + "/words", "b\n").ok());

  TestGraph g;
  const Value path = g.Input("path", {}, kString);
  const Value table = g.Node("HashTableV2", {}, {{"key_dtype", kString}, {"value_dtype", kInt64}});
  const Node* read = Build("ReadFile", {path}).node;
  const Node* fill = BuildNode("InitializeTableFromTextFileV2", {table, path},
                               {{"key_index", int64_t{-2}}, {"value_index", int64_t{-1}}});
  Session session(g, {.confine_to = folder});
  const auto outcome = [&](const Node* node, const std::string& file) {
    const Tensor fed = Tensor::Scalar(file);
    return (node == read ? session.Run({{path, fed}}, {read->output()}) : session.Run({{path, fed}}, {}, {node}))
        .status()
        .code();
  };
  for (const Node* node : {read, fill}) {
    EXPECT_EQ(outcome(node, folder + "/../words"), absl::StatusCode::kPermissionDenied);
    EXPECT_EQ(outcome(node, folder + "/words"), absl::StatusCode::kOk);
  }
  EXPECT_EQ(outcome(BuildNode("WriteFile", {path, path}), folder + "/new/file"), absl::StatusCode::kPermissionDenied);
  EXPECT_FALSE(std::filesystem::exists(folder + "/new"));
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace hr::test
