"""What this package adds to `tf.train`."""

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
from headrace._train.resolvers import MPIClusterResolver, SlurmClusterResolver, TFConfigClusterResolver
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
from headrace._train.sync_replicas import SyncReplicasOptimizer

piecewise_constant_decay = piecewise_constant

__all__ = [
    "AdadeltaOptimizer", "AdagradOptimizer", "AdamOptimizer", "Coordinator", "ExponentialMovingAverage",
    "FtrlOptimizer", "GradientDescentOptimizer", "LooperThread", "MomentumOptimizer", "Optimizer", "RMSPropOptimizer",
    "assert_global_step", "cosine_decay", "cosine_decay_restarts", "create_global_step", "exponential_decay",
    "get_global_step", "get_or_create_global_step", "global_step", "inverse_time_decay", "linear_cosine_decay",
    "natural_exp_decay", "piecewise_constant", "piecewise_constant_decay", "polynomial_decay", "summary_iterator",
]  # fmt: skip
__all__ += ["ClusterSpec", "SyncReplicasOptimizer", "replica_device_setter"]
__all__ += ["MPIClusterResolver", "SlurmClusterResolver", "TFConfigClusterResolver"]
