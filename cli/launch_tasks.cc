#include "cli/launch_tasks.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace hr::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Role = Task::Role;

// For a task to save its work, once it has been asked to end.
constexpr std::chrono::seconds kGrace(10);

// For mpirun to start its ranks.
constexpr std::chrono::seconds kSlowestStart(60);
constexpr std::chrono::milliseconds kBetweenLooks(500);

enum class Zombies : uint8_t { kCount, kDoNotCount };

std::vector<pid_t> ChildrenOf(pid_t parent, Zombies zombies = Zombies::kCount) {
  std::vector<pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    pid_t process = 0;
    std::string stat;
    if (!absl::SimpleAtoi(entry.path().filename().string(), &process)) continue;
    // "PID (NAME) STATE PARENT ...", where the name may hold anything.
    std::getline(std::ifstream(entry.path() / "stat"), stat, '\0');
    const size_t end = stat.rfind(") ");
    if (end == std::string::npos || !stat.substr(end + 3).starts_with(absl::StrCat(" ", parent, " "))) continue;
    if (zombies == Zombies::kCount || stat[end + 2] != 'Z') children.push_back(process);
  }
  return children;
}

// Negative if it failed.
pid_t Start(const Task& task) {
  const pid_t parent = getpid(), child = fork();
  if (child > 0) setpgid(child, child);
  if (child != 0) return child;
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  const sigset_t watched = WatchedSignals();
  for (int number = 1; number < NSIG; ++number) {
    if (number == SIGPIPE || sigismember(&watched, number) == 1) signal(number, SIG_DFL);
  }
  sigprocmask(SIG_UNBLOCK, &watched, nullptr);
  execl("/bin/sh", "sh", task.script.c_str(), nullptr);
  _exit(127);
}

class Supervisor {
 public:
  explicit Supervisor(const std::vector<Task>& tasks) {
    for (const Task& task : tasks) {
      const pid_t process = Start(task);
      if (process < 0) {
        Fail(1, absl::StrCat("cannot start ", task.name, ": ", std::strerror(errno)));
        break;
      }
      running_.push_back({&task, process});
    }
  }

  bool done() const { return running_.empty(); }
  const Outcome& outcome() const { return outcome_; }

  void Fail(int status, std::string cause) {
    if (outcome_.status != 0) return;
    outcome_ = {status, std::move(cause)};
    if (!deadline_) End(SIGTERM);
  }

  // The servers get none, since the workers need them to save their work.
  void PassOn(int number) {
    if (number == SIGUSR1 || number == SIGUSR2) {
      Send(number);
    } else if (std::exchange(signalled_, true)) {
      deadline_ = Clock::now();
    } else if (!deadline_) {
      End(number);
    }
  }

  void Update() {
    int waited = 0;
    for (pid_t process = 0; (process = waitpid(-1, &waited, WNOHANG)) > 0;) {
      const auto ended = std::ranges::find(running_, process, &Running::process);
      if (ended == running_.end()) continue;  // an orphan
      const std::string& name = ended->task->name;
      running_.erase(ended);
      if (waited == 0 || workers_done_) continue;
      Fail(ExitStatus(waited), WIFSIGNALED(waited) ? absl::StrCat(name, " was killed by signal ", WTERMSIG(waited))
                                                   : absl::StrCat(name, " exited with status ", ExitStatus(waited)));
    }
    if (!workers_done_ && std::ranges::all_of(running_, &Running::serves)) {
      workers_done_ = true;
      End(SIGTERM);
    }
    if (!running_.empty() && running_[0].task->role == Role::kMpirun && !deadline_) WatchMpirun(running_[0].process);
    if (deadline_ && Clock::now() >= *deadline_) {
      if (!workers_done_) Fail(128 + SIGKILL, "the workers did not end when they were asked to, and were killed");
      running_.clear();
    }
  }

 private:
  struct Running {
    const Task* task;
    pid_t process;

    bool serves() const { return task->role == Role::kServer; }
  };

  // Once it has lost touch with a rank, mpirun may wait for it for ever, even after that has exited.
  void WatchMpirun(pid_t mpirun) {
    const Clock::time_point now = Clock::now();
    if (now < next_look_) return;
    // Time in which this process stood still does not count.
    next_look_ = now + kBetweenLooks;
    patience_ = ChildrenOf(mpirun, Zombies::kDoNotCount).empty() ? patience_ - kBetweenLooks : kGrace;
    if (patience_ > Clock::duration::zero()) return;
    outcome_ = {1, "mpirun has no ranks but does not end, so it was killed, and how they ended is not known"};
    running_.clear();
  }

  void End(int number) {
    deadline_ = Clock::now() + kGrace;
    Send(number);
    Send(SIGCONT);
  }

  // mpirun would pass on only SIGTERM, and kill its ranks a second later, so they are told directly.
  void Send(int number) const {
    for (const Running& each : running_) {
      if (each.serves() && !workers_done_) continue;
      std::vector<pid_t> targets = each.task->role == Role::kMpirun ? ChildrenOf(each.process) : std::vector<pid_t>();
      if (targets.empty()) targets.push_back(each.process);
      for (const pid_t target : targets) kill(getpgid(target) == target ? -target : target, number);
    }
  }

  std::vector<Running> running_;
  std::optional<Clock::time_point> deadline_;
  Clock::time_point next_look_;
  Clock::duration patience_ = kSlowestStart;
  bool signalled_ = false, workers_done_ = false;
  Outcome outcome_;
};

}  // namespace

sigset_t WatchedSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) sigaddset(&signals, number);
  return signals;
}

Outcome RunTasks(const std::vector<Task>& tasks, LabelledOutput& output, pid_t launcher) {
  const sigset_t watched = WatchedSignals();
  const int signals = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
  if (signals < 0) return {1, absl::StrCat("cannot watch for signals: ", std::strerror(errno))};
  Supervisor supervisor(tasks);
  while (!supervisor.done()) {
    output.Move(signals);
    for (signalfd_siginfo info; read(signals, &info, sizeof info) > 0;) {
      if (info.ssi_signo != SIGCHLD) supervisor.PassOn(static_cast<int>(info.ssi_signo));
    }
    if (getppid() != launcher) supervisor.Fail(1, "the launcher was killed");
    if (output.broken()) supervisor.Fail(128 + SIGPIPE, "cannot write the tasks' output");
    supervisor.Update();
  }
  close(signals);
  return supervisor.outcome();
}

void KillChildren() {
  while (waitpid(-1, nullptr, WNOHANG) >= 0) {
    const std::vector<pid_t> children = ChildrenOf(getpid());
    std::vector<pid_t> killed;
    for (const pid_t child : children) {
      if (kill(child, SIGKILL) == 0) killed.push_back(child);
    }
    if (killed.empty()) return;
    for (const pid_t child : killed) waitpid(child, nullptr, 0);
  }
}

int ExitStatus(int waited) { return WIFSIGNALED(waited) ? 128 + WTERMSIG(waited) : WEXITSTATUS(waited); }

}  // namespace hr::cli
