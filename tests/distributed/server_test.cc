#include "session/server.h"

#include <thread>

#include "tests/support.h"

namespace hr::test {
namespace {

using testing::HasSubstr;

struct OneTask : testing::Test {
  std::unique_ptr<Server> server = Must(Server::Start({.cluster = {{"ps", {{0, "127.0.0.1:0"}}}}}));
  SessionOptions options = {.target = server->target()};
  TestGraph g;
  Value x = g.Input("x", {2});
  Value v = g.Variable("v", Filled({2}, 1));
  Value sum = g.Node("AssignAdd", {v, x});
  const Node* init = g.Initializer();
};

TEST_F(OneTask, VariablesOutliveSessions) {
  {
    Session first(g, options);
    Must(first.Run({}, {}, {init}));
    EXPECT_EQ(Text(Must(first.Run({{x, Filled({2}, 2)}}, {sum}))[0]), "float32[2] [3, 3]");
    EXPECT_EQ(Must(first.ListDevices())[0].name, "/job:ps/replica:0/task:0/device:CPU:0");
  }
  Session second(g, options);
  const Callable add = Must(second.MakeCallable({x}, {sum}));
  EXPECT_EQ(Text(Must(add({Filled({2}, 4)}))[0]), "float32[2] [7, 7]");
}

TEST_F(OneTask, AResetDropsVariablesAndEndsSessions) {
  Session before(g, options);
  Must(before.Run({}, {}, {init}));
  ASSERT_TRUE(ResetCluster(server->target()).ok());
  EXPECT_TRUE(absl::IsAborted(before.Run({}, {v}).status()));
  EXPECT_THAT(ErrorOf(Session(g, options).Run({}, {v})), HasSubstr("uninitialized value v"));
}

TEST_F(OneTask, AClientEndsItsJoin) {
  EXPECT_FALSE(server->Join(absl::ZeroDuration()));
  std::thread joining([&] { server->Join(); });
  EXPECT_TRUE(TellToStop(server->target()).ok());
  joining.join();
}

TEST_F(OneTask, ARunNamesTheTaskThatHasStopped) {
  options.timeout = absl::Milliseconds(500);
  const std::string address = server->target().substr(std::string_view("grpc://").size());
  server->Stop();
  EXPECT_THAT(ErrorOf(Session(g, options).Run({}, {}, {init})), HasSubstr("Cannot reach " + address));
}

TEST_F(OneTask, AGraphSpansItAndAnother) {
  const std::string address = server->target().substr(std::string_view("grpc://").size());
  const ClusterSpec cluster = {{"ps", {{0, address}}}, {"worker", {{0, "127.0.0.1:0"}}}};
  const std::unique_ptr<Server> worker = Must(Server::Start({.cluster = cluster, .job = "worker"}));
  Must(Session(g, options).Run({}, {}, {init}));

  TestGraph other;
  const Attrs attrs = {{"dtype", kFloat}, {"shape", Shape({2})}};
  const Value there = Must(other.Add({.op = "VariableV2", .attrs = attrs, .name = "v", .device = "/job:ps"}))->output();
  Session session(other, {.target = worker->target()});
  EXPECT_EQ(Text(Must(session.Run({}, {there * 5.0F}))[0]), "float32[2] [5, 5]");
}

TEST(Server, TheDeviceSetterDealsVariablesOut) {
  Graph g;
  const ClusterSpec cluster = {{"ps", {{0, "a:1"}, {2, "b:1"}}}, {"worker", {{0, "c:1"}}}};
  {
    const ReplicaDeviceSetter setter(g, cluster, "/job:worker/task:0");
    const Value a = g.Variable("a", Filled({2}, 1)), b = g.Variable("b", Filled({2}, 1));
    const Value loss = Sum(a * b);
    ASSERT_TRUE(Adam(0.1).Minimize(loss)->status().ok());
    EXPECT_EQ(loss.node->device(), "/job:worker/task:0");
    const Scope on_gpu(g, {.device = "/gpu:1"});
    EXPECT_EQ(g.Variable("c", Filled({2}, 1)).node->device(), "/job:ps/task:0/device:GPU:1");
    EXPECT_EQ((-loss).node->device(), "/job:worker/task:0/device:GPU:1");
    const Scope pinned(g, {.device = "/job:worker"});
    EXPECT_EQ(g.Variable("local", Filled({2}, 1)).node->device(), "/job:worker");
  }
  EXPECT_EQ(Must(g.FindNode("a"))->device(), "/job:ps/task:0");
  for (const char* name : {"b", "b/Adam"}) EXPECT_EQ(Must(g.FindNode(name))->device(), "/job:ps/task:2");
  const ReplicaDeviceSetter alone(g, {{"worker", {{0, "c:1"}}}});
  EXPECT_EQ(g.Variable("d", Filled({2}, 1)).node->device(), "");
}

TEST(Server, MistakesAreExplained) {
  const ClusterSpec two = {{"ps", {{0, "127.0.0.1:0"}, {1, "127.0.0.1:0"}}}};
  EXPECT_THAT(ErrorOf(Server::Start({.cluster = two})), HasSubstr("Say which task this is"));
  EXPECT_THAT(ErrorOf(Server::Start({.cluster = two, .job = "worker"})), HasSubstr("There is no such task"));
  EXPECT_THAT(ErrorOf(ServerOptionsFromTfConfig("[]")), HasSubstr("must be a JSON object"));
  const ServerOptions read =
      Must(ServerOptionsFromTfConfig(R"({"cluster": {"ps": ["a:1", "b:2"]}, "task": {"type": "ps", "index": 1}})"));
  EXPECT_EQ(read.cluster.at(read.job).at(read.task), "b:2");
}

}  // namespace
}  // namespace hr::test
