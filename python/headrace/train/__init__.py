"""Optimizers, learning-rate schedules, moving averages, checkpoints, monitored sessions and clusters."""

from headrace import _missing
from headrace._files.meta_export import export_meta_graph
from headrace._files.meta_import import import_meta_graph
from headrace._files.paths import write_graph
from headrace._files.reader import CheckpointReader as NewCheckpointReader
from headrace._files.reader import list_variables, load_checkpoint, load_variable
from headrace._files.saver import Saver
from headrace._files.state import (
    checkpoint_exists,
    checkpoints_iterator,
    generate_checkpoint_state_proto,
    get_checkpoint_mtimes,
    get_checkpoint_state,
    latest_checkpoint,
    remove_checkpoint,
    update_checkpoint_state,
)
from headrace._files.warm_start import init_from_checkpoint
from headrace._train.cluster import ClusterSpec, replica_device_setter
from headrace._train.coordinator import Coordinator, LooperThread
from headrace._train.event_files import summary_iterator
from headrace._train.ftrl import FtrlOptimizer
from headrace._train.global_step import (
    assert_global_step,
    create_global_step,
    get_global_step,
    get_or_create_global_step,
    global_step,
)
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
from headrace._train.moving_averages import ExponentialMovingAverage
from headrace._train.optimizer import Optimizer
from headrace._train.optimizers import (
    AdadeltaOptimizer,
    AdagradOptimizer,
    AdamOptimizer,
    GradientDescentOptimizer,
    MomentumOptimizer,
    RMSPropOptimizer,
)
from headrace._train.profiler_hook import ProfilerHook
from headrace._train.queue_runners import start_queue_runners
from headrace._train.resolvers import MPIClusterResolver, SlurmClusterResolver, TFConfigClusterResolver
from headrace._train.run_hook import SessionRunArgs, SessionRunContext, SessionRunHook, SessionRunValues
from headrace._train.scaffold import Scaffold
from headrace._train.schedules import (
    cosine_decay,
    cosine_decay_restarts,
    exponential_decay,
    inverse_time_decay,
    linear_cosine_decay,
    natural_exp_decay,
    piecewise_constant,
    polynomial_decay,
)
from headrace._train.server import Server, stop_server
from headrace._train.session_creators import ChiefSessionCreator, SessionCreator, WorkerSessionCreator
from headrace._train.session_manager import SessionManager
from headrace._train.supervisor import Supervisor
from headrace._train.sync_replicas import SyncReplicasOptimizer
from headrace._train.timer import SecondOrStepTimer
from headrace._train.writing_hooks import (
    CheckpointSaverHook,
    CheckpointSaverListener,
    StepCounterHook,
    SummarySaverHook,
)
from headrace.proto.example_pb2 import (
    BytesList,
    Example,
    Feature,
    FeatureList,
    FeatureLists,
    Features,
    FloatList,
    Int64List,
    SequenceExample,
)
from headrace.proto.meta_graph_pb2 import SaverDef

__all__ = [
    "AdadeltaOptimizer", "AdagradOptimizer", "AdamOptimizer", "BytesList", "CheckpointSaverHook",
    "CheckpointSaverListener", "ChiefSessionCreator", "ClusterSpec", "Coordinator", "Example",
    "ExponentialMovingAverage", "Feature", "FeatureList", "FeatureLists", "Features", "FeedFnHook", "FinalOpsHook",
    "FloatList", "FtrlOptimizer", "GlobalStepWaiterHook", "GradientDescentOptimizer", "Int64List", "LoggingTensorHook",
    "LooperThread", "MPIClusterResolver", "MomentumOptimizer", "MonitoredSession", "MonitoredTrainingSession",
    "NanLossDuringTrainingError", "NanTensorHook", "NewCheckpointReader", "Optimizer", "ProfilerHook",
    "RMSPropOptimizer", "Saver", "SaverDef", "Scaffold", "SecondOrStepTimer", "SequenceExample", "Server",
    "SessionCreator", "SessionManager", "SessionRunArgs", "SessionRunContext", "SessionRunHook", "SessionRunValues",
    "SingularMonitoredSession", "SlurmClusterResolver", "StepCounterHook", "StopAtStepHook", "SummarySaverHook",
    "Supervisor", "SyncReplicasOptimizer", "TFConfigClusterResolver", "WorkerSessionCreator", "assert_global_step",
    "checkpoint_exists", "checkpoints_iterator", "cosine_decay", "cosine_decay_restarts", "create_global_step",
    "exponential_decay", "export_meta_graph", "generate_checkpoint_state_proto", "get_checkpoint_mtimes",
    "get_checkpoint_state", "get_global_step", "get_or_create_global_step", "global_step", "import_meta_graph",
    "init_from_checkpoint", "inverse_time_decay", "latest_checkpoint", "linear_cosine_decay", "list_variables",
    "load_checkpoint", "load_variable", "natural_exp_decay", "piecewise_constant", "piecewise_constant_decay",
    "polynomial_decay", "remove_checkpoint", "replica_device_setter", "start_queue_runners", "stop_server",
    "summary_iterator", "update_checkpoint_state", "write_graph",
]  # fmt: skip

piecewise_constant_decay = piecewise_constant

__getattr__ = _missing.explain(__name__)
