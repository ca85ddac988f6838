"""The monitored sessions and their hooks, as `tf.train` has them."""

from headrace._train.hooks import (
    FeedFnHook,
    FinalOpsHook,
    GlobalStepWaiterHook,
    LoggingTensorHook,
    NanLossDuringTrainingError,
    NanTensorHook,
    StopAtStepHook,
)
from headrace._train.monitored_session import MonitoredSession, SingularMonitoredSession
from headrace._train.monitored_training import MonitoredTrainingSession
from headrace._train.profiler_hook import ProfilerHook
from headrace._train.run_hook import SessionRunArgs, SessionRunContext, SessionRunHook, SessionRunValues
from headrace._train.scaffold import Scaffold
from headrace._train.session_creators import ChiefSessionCreator, SessionCreator, WorkerSessionCreator
from headrace._train.session_manager import SessionManager
from headrace._train.supervisor import Supervisor
from headrace._train.timer import SecondOrStepTimer
from headrace._train.writing_hooks import (
    CheckpointSaverHook,
    CheckpointSaverListener,
    StepCounterHook,
    SummarySaverHook,
)

__all__ = [
    "CheckpointSaverHook", "CheckpointSaverListener", "ChiefSessionCreator", "FeedFnHook", "FinalOpsHook",
    "GlobalStepWaiterHook", "LoggingTensorHook", "MonitoredSession", "MonitoredTrainingSession",
    "NanLossDuringTrainingError", "NanTensorHook", "ProfilerHook", "Scaffold", "SecondOrStepTimer", "SessionCreator",
    "SessionManager", "SessionRunArgs", "SessionRunContext", "SessionRunHook", "SessionRunValues",
    "SingularMonitoredSession", "StepCounterHook", "StopAtStepHook", "SummarySaverHook", "Supervisor",
    "WorkerSessionCreator",
]  # fmt: skip
