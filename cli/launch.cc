// The process that the user started only passes signals on to its child, the keeper, which runs the tasks. Each of the
// two cleans up if the other is killed. A folder holds the tasks' scripts, their pipes, and mpirun's own files.
#include "cli/launch.h"

#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/launch_tasks.h"
#include "core/shell_word.h"
#include "core/status.h"
#include "session/environment.h"

namespace hr::cli {
namespace {

int Report(const Outcome& outcome) {
  if (outcome.status != 0) std::fprintf(stderr, "headrace: %s\n", outcome.cause.c_str());
  return outcome.status;
}

std::string Variable(const char* name, const char* fallback) {
  const std::string value = TextFromEnvironment(name);
  return value.empty() ? fallback : value;
}

bool CanRun(const std::string& program) {
  const auto runs = [](const std::string& path) {
    std::error_code ignored;
    return access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, ignored);
  };
  if (program.find('/') != std::string::npos) return runs(program);
  const std::vector<std::string> folders = absl::StrSplit(Variable("PATH", "/usr/bin:/bin"), ':');
  return std::ranges::any_of(folders,
                             [&](const std::string& at) { return runs((at.empty() ? "." : at) + "/" + program); });
}

// Each is held until all are chosen, so that they differ.
absl::StatusOr<std::vector<std::string>> FreeAddresses(int count) {
  std::vector<std::string> addresses;
  std::vector<int> held;
  absl::Status status;
  while (status.ok() && std::ssize(addresses) < count) {
    sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    const int fd = held.emplace_back(socket(AF_INET, SOCK_STREAM, 0));
    if (fd < 0 || bind(fd, generic, length) != 0 || getsockname(fd, generic, &length) != 0)
      status = absl::ErrnoToStatus(errno, "Cannot find a free port");
    addresses.push_back(absl::StrCat("\"127.0.0.1:", ntohs(address.sin_port), "\""));
  }
  for (const int fd : held) close(fd);
  HR_RETURN_IF_ERROR(status);
  return addresses;
}

// Makes the files of the tasks.
class Cluster {
 public:
  Cluster(const LaunchArguments& arguments, std::string folder, LabelledOutput& output)
      : arguments_(arguments), folder_(std::move(folder)), output_(output) {
    for (const std::string& word : arguments.command) absl::StrAppend(&command_, " ", ShellWord(word));
  }

  absl::StatusOr<std::vector<Task>> WithMpirun() {
    for (int rank = 0; rank < arguments_.workers; ++rank) HR_RETURN_IF_ERROR(AddPipes(absl::StrCat("worker ", rank)));
    HR_RETURN_IF_ERROR(AddPipes("mpirun"));
    // mpirun never sees the command, in which it would take a ":" for its own.
    HR_ASSIGN_OR_RETURN(const std::string rank, Script("rank", Exec(command_, "\"worker $OMPI_COMM_WORLD_RANK\"")));
    unsetenv("TF_CONFIG");
    setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", /*replace=*/0);
    setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", 0);
    setenv("OMPI_MCA_pml", "ob1", 0);  // with the next, it saves the search for networks
    setenv("OMPI_MCA_btl", "self,sm", 0);
    setenv("PRTE_MCA_prte_tmpdir_base", folder_.c_str(), 0);
    setenv("OMPI_MCA_btl_sm_backing_directory", folder_.c_str(), 0);
    setenv("HOME", folder_.c_str(), 0);
    const std::string mpirun =
        absl::StrCat(" mpirun --oversubscribe --bind-to none --host localhost:", arguments_.workers, " -n ",
                     arguments_.workers, " /bin/sh ", ShellWord(rank));
    HR_ASSIGN_OR_RETURN(std::string script, Script("mpirun", Exec(mpirun, "mpirun")));
    return std::vector<Task>{{"mpirun", Task::Role::kMpirun, std::move(script)}};
  }

  absl::StatusOr<std::vector<Task>> WithConfig() {
    const int servers = arguments_.ps;
    HR_ASSIGN_OR_RETURN(const std::vector<std::string> addresses, FreeAddresses(servers + arguments_.workers));
    const auto workers = addresses.begin() + servers;
    std::string cluster = absl::StrCat(R"("worker": [)", absl::StrJoin(workers, addresses.end(), ", "), "]");
    if (servers > 0) absl::StrAppend(&cluster, R"(, "ps": [)", absl::StrJoin(addresses.begin(), workers, ", "), "]");
    std::vector<Task> tasks;
    for (int i = 0; i < std::ssize(addresses); ++i) {
      const bool serves = i < servers;
      const std::string job = serves ? "ps" : "worker", index = absl::StrCat(serves ? i : i - servers);
      const std::string name = absl::StrCat(job, " ", index);
      const std::string config =
          absl::StrCat(R"({"cluster": {)", cluster, R"(}, "task": {"type": ")", job, R"(", "index": )", index, "}}");
      HR_RETURN_IF_ERROR(AddPipes(name));
      HR_ASSIGN_OR_RETURN(std::string script, Script(name, absl::StrCat("export TF_CONFIG=", ShellWord(config), "\n",
                                                                        Exec(command_, ShellWord(name)))));
      tasks.push_back({name, serves ? Task::Role::kServer : Task::Role::kWorker, std::move(script)});
    }
    return tasks;
  }

 private:
  absl::Status AddPipes(const std::string& name) {
    HR_RETURN_IF_ERROR(output_.Add(absl::StrCat(folder_, "/", name, ".out"), "[" + name + "] ", STDOUT_FILENO));
    return output_.Add(absl::StrCat(folder_, "/", name, ".err"), "[" + name + "] ", STDERR_FILENO);
  }

  // The shell expands `name` to that of the pipes.
  std::string Exec(std::string_view command, std::string_view name) const {
    const std::string pipe = absl::StrCat(ShellWord(folder_ + "/"), name);
    return absl::StrCat("exec </dev/null >", pipe, ".out 2>", pipe, ".err\nexec", command, "\n");
  }

  absl::StatusOr<std::string> Script(const std::string& name, const std::string& text) const {
    std::string path = absl::StrCat(folder_, "/", name, ".sh");
    HR_REQUIRE(std::ofstream(path) << text << std::flush, "Cannot write ", path);
    return path;
  }

  const LaunchArguments& arguments_;
  std::string folder_, command_;
  LabelledOutput& output_;
};

void CleanUp(const std::string& folder) {
  KillChildren();
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
}

int Keep(const LaunchArguments& arguments, const std::string& folder, pid_t launcher) {
  setsid();  // what is sent to the launcher's group must arrive only once, and must not kill both
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  signal(SIGPIPE, SIG_IGN);
  setenv("PYTHONUNBUFFERED", "1", /*replace=*/0);
  LabelledOutput output;
  Cluster cluster(arguments, folder, output);
  const absl::StatusOr<std::vector<Task>> tasks = arguments.ps < 0 ? cluster.WithMpirun() : cluster.WithConfig();
  const Outcome outcome =
      tasks.ok() ? RunTasks(*tasks, output, launcher) : Outcome{1, std::string(tasks.status().message())};
  CleanUp(folder);
  // Only output is left, which is not worth waiting for once the launcher is told to end, or has.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launcher) return outcome.status;
  const sigset_t watched = WatchedSignals();
  sigprocmask(SIG_UNBLOCK, &watched, nullptr);
  output.Finish();
  return Report(outcome);
}

}  // namespace

std::vector<std::string> TakeCommand(std::vector<const char*>& arguments) {
  const auto dashes = std::ranges::find(arguments, std::string_view("--"));
  if (dashes == arguments.end()) return {};
  std::vector<std::string> command(dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
  return command;
}

int Launch(const LaunchArguments& arguments) {
  if (arguments.command.empty()) return Report({2, "launch needs a command, as in: --workers 2 -- python train.py"});
  if (!CanRun(arguments.command[0])) return Report({127, "there is no program '" + arguments.command[0] + "' to run"});
  if (arguments.ps < 0 && !CanRun("mpirun"))
    return Report({1, "without --ps, launch needs Open MPI's mpirun, which is not on PATH"});

  const sigset_t watched = WatchedSignals();
  signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &watched, nullptr);
  const char* in_memory = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";  // the ranks share memory through it
  std::string folder = std::filesystem::absolute(Variable("TMPDIR", in_memory)) / "headrace-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr)
    return Report({1, absl::StrCat("cannot make ", folder, ": ", std::strerror(errno))});
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t launcher = getpid(), keeper = fork();
  if (keeper == 0) _exit(Keep(arguments, folder, launcher));
  Outcome outcome;
  if (keeper < 0) outcome = {1, absl::StrCat("cannot start a process: ", std::strerror(errno))};
  int waited = 0;
  while (keeper > 0 && waitpid(keeper, &waited, WNOHANG) == 0) {
    if (const int number = sigwaitinfo(&watched, nullptr); number > 0 && number != SIGCHLD) kill(keeper, number);
  }
  CleanUp(folder);
  return keeper < 0 ? Report(outcome) : ExitStatus(waited);
}

}  // namespace hr::cli
