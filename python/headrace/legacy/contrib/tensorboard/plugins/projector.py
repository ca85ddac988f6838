"""`contrib.tensorboard.plugins.projector`: tells TensorBoard which variables of a checkpoint are embeddings."""

import dataclasses
import json
import os
from typing import Any

import headrace as tf

__all__ = ["EmbeddingInfo", "ProjectorConfig", "SpriteMetadata", "visualize_embeddings"]


@dataclasses.dataclass
class SpriteMetadata:
    image_path: str = ""
    single_image_dim: list[int] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class EmbeddingInfo:
    tensor_name: str = ""
    metadata_path: str = ""
    bookmarks_path: str = ""
    tensor_shape: list[int] = dataclasses.field(default_factory=list)
    sprite: SpriteMetadata = dataclasses.field(default_factory=SpriteMetadata)
    tensor_path: str = ""


class _Embeddings(list[EmbeddingInfo]):
    def add(self, **fields: Any) -> EmbeddingInfo:
        self.append(EmbeddingInfo(**fields))
        return self[-1]


@dataclasses.dataclass
class ProjectorConfig:
    model_checkpoint_path: str = ""
    embeddings: _Embeddings = dataclasses.field(default_factory=_Embeddings)
    model_checkpoint_dir: str = ""


def _as_text(message: Any) -> str:
    """In the text format of Protocol Buffers."""
    lines = []
    for name, value in vars(message).items():
        for item in value if isinstance(value, list) else [value]:
            if dataclasses.is_dataclass(item):
                lines += [f"{name} {{\n{inner}}}\n"] if (inner := _as_text(item)) else []
            elif item:
                lines.append(f"{name}: {json.dumps(item, ensure_ascii=False) if isinstance(item, str) else item}\n")
    return "".join(lines)


def visualize_embeddings(summary_writer: Any, config: ProjectorConfig) -> None:
    """Writes `projector_config.pbtxt` to the folder of a FileWriter, or to the one that is named."""
    folder = summary_writer if isinstance(summary_writer, str) else summary_writer.get_logdir()
    with tf.gfile.GFile(os.path.join(folder, "projector_config.pbtxt"), "w") as file:
        file.write(_as_text(config))
