"""A small model of each of many families, with random weights, and inputs of two shapes for it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import transformers
from importing import Arrays
from torch import nn
from torch.nn import functional

random = np.random.default_rng(0)
WORDS = 100
LAYERS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64}
TEXT = {**LAYERS, "vocab_size": WORDS}
DECODER = {**TEXT, "num_key_value_heads": 2, "use_cache": False, "pad_token_id": 0}
TWO_STACKS = {
    **{f"{stack}_layers": 1 for stack in ("encoder", "decoder")},
    **{f"{stack}_attention_heads": 4 for stack in ("encoder", "decoder")},
    **{f"{stack}_ffn_dim": 64 for stack in ("encoder", "decoder")},
    "d_model": 32,
    "vocab_size": WORDS,
    "pad_token_id": 0,
    "use_cache": False,
}


def normal(*shape: int) -> np.ndarray:
    return random.normal(size=shape).astype(np.float32)


def text(count: int, length: int) -> Arrays:
    mask = np.arange(length) < length - np.arange(count)[:, None]
    return {"input_ids": random.integers(3, WORDS, (count, length)), "attention_mask": mask.astype(np.int64)}


def answered(*runs: Arrays) -> list[Arrays]:
    return [
        run | {f"decoder_{name}": x for name, x in text(2 + n, 5 + n).items()} for n, run in enumerate(runs)
    ]


TEXTS = [text(2, 9), text(3, 21)]
IMAGES = [{"pixel_values": normal(2, 3, 64, 96)}, {"pixel_values": normal(3, 3, 96, 32)}]
SQUARES = [{"pixel_values": normal(count, 3, 32, 32)} for count in (2, 3)]
SOUNDS = [{"input_values": normal(2, 4000)}, {"input_values": normal(3, 5100)}]
SPECTRA = [{"input_features": normal(count, 8, 40)} for count in (2, 3)]


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(WORDS, 8)
        self.both_ways = nn.LSTM(8, 6, 2, batch_first=True, bidirectional=True)
        self.tags = nn.GRU(12, 5, batch_first=True)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> list[torch.Tensor]:
        tags = self.tags(self.both_ways(self.words(input_ids))[0])[0]
        return [tags.log_softmax(-1) * attention_mask[..., None]]


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.enter = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(2, 8), nn.SiLU()
        )
        self.down = nn.Sequential(
            nn.MaxPool2d(2), nn.Conv2d(8, 32, 3, 2, 1), nn.InstanceNorm2d(32), nn.PReLU()
        )
        self.up = nn.Sequential(nn.ConvTranspose2d(32, 32, 2, 2), nn.PixelShuffle(2), nn.Hardswish())
        self.leave = nn.Conv2d(16, 4, 1, stride=2)

    def forward(self, pixel_values: torch.Tensor) -> list[torch.Tensor]:
        skip = self.enter(pixel_values)
        classes = self.leave(torch.cat([self.up(self.down(skip)), skip], 1))
        return [functional.interpolate(classes, pixel_values.shape[2:], mode="bilinear").softmax(1)]


class Detector(nn.Module):
    """As YOLO: a pyramid of features, boxes that are offsets from a grid, and a choice of the best."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(nn.Conv2d(3, 16, 8, 8), nn.BatchNorm2d(16), nn.SiLU())
        self.coarse = nn.Sequential(
            nn.Conv2d(8, 16, 3, 2, 1), nn.SiLU(), nn.MaxPool2d(5, 1, 2), nn.Upsample(scale_factor=2)
        )
        self.head = nn.Conv2d(32, 7, 3, padding=1)

    def forward(self, pixel_values: torch.Tensor) -> list[torch.Tensor]:
        fine = self.fine(pixel_values)
        found = self.head(torch.cat([fine, self.coarse(fine.chunk(2, 1)[1])], 1))
        grid = torch.meshgrid(torch.arange(found.shape[2]), torch.arange(found.shape[3]), indexing="ij")
        shift, size, classes = found.flatten(2).sigmoid().split([2, 2, 3], 1)
        centre = shift + torch.stack(grid).flatten(1)
        boxes = torch.cat([centre - size, centre + size], 1).transpose(1, 2)
        scores, best = classes.amax(1).topk(10)
        kept = boxes.gather(1, best[..., None].expand(-1, -1, 4))
        return [scores, kept[scores > scores.mean()]]


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(WORDS, 32)
        self.layer = nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> list[torch.Tensor]:
        return [self.layer(self.words(input_ids), src_key_padding_mask=attention_mask == 0)]


@dataclass
class Family:
    make: Callable[[], nn.Module]
    runs: list[Arrays]
    attentions: int = 0  # that the plan must find
    is_pinned: bool = False  # an op ties it to its lengths, or stops it
    exporters: tuple[str, ...] = ("tracing", "dynamo")  # that can export it


def named(name: str, **settings: object) -> Callable[[], nn.Module]:
    model = getattr(transformers, f"{name}Model")
    return lambda: model(model.config_class(**settings))


PATCHES = {**LAYERS, "image_size": 32, "patch_size": 8}
FAMILIES = {
    "bert": Family(named("Bert", **TEXT), TEXTS, 2),
    "roberta": Family(named("Roberta", **TEXT), TEXTS, 2),
    "mpnet": Family(named("MPNet", **TEXT), TEXTS, 2),
    "deberta": Family(
        named("DebertaV2", **TEXT, relative_attention=True, position_buckets=8, pos_att_type=["p2c", "c2p"]),
        TEXTS,
    ),
    "modernbert": Family(named("ModernBert", **TEXT, pad_token_id=0, local_attention=8), TEXTS, 2),
    "clip_text": Family(named("CLIPText", **TEXT, eos_token_id=2), TEXTS, 2),
    "gpt2": Family(named("GPT2", **TEXT, use_cache=False), TEXTS, 2),
    "llama": Family(named("Llama", **DECODER), TEXTS, 2),
    "gemma": Family(named("Gemma2", **DECODER, head_dim=8, sliding_window=6), TEXTS),
    "t5": Family(
        named(
            "T5",
            attn_implementation="eager",
            vocab_size=WORDS,
            d_model=32,
            d_kv=8,
            d_ff=64,
            num_layers=1,
            use_cache=False,
        ),
        answered(*TEXTS),
        3,
    ),
    "bart": Family(named("Bart", **TWO_STACKS), answered(*TEXTS), 3),
    "transformer": Family(Transformer, TEXTS, 1, exporters=("dynamo",)),
    "tagger": Family(Tagger, TEXTS),
    "vit": Family(named("ViT", **PATCHES), SQUARES, 2),
    "clip_vision": Family(named("CLIPVision", **PATCHES), SQUARES, 2),
    "dinov2": Family(
        named("Dinov2", hidden_size=32, num_hidden_layers=2, num_attention_heads=4, patch_size=8), IMAGES, 2
    ),
    "swin": Family(
        named(
            "Swin",
            attn_implementation="eager",
            image_size=32,
            patch_size=2,
            embed_dim=16,
            depths=[2, 1],
            num_heads=[2, 4],
            window_size=4,
        ),
        SQUARES,
        3,
    ),
    "segformer": Family(
        named("Segformer", num_encoder_blocks=2, depths=[1, 1], hidden_sizes=[16, 32]), IMAGES, 2
    ),
    "convnext": Family(
        named("ConvNext", num_stages=2, hidden_sizes=[16, 32], depths=[1, 1], layer_scale_init_value=1.0),
        IMAGES,
    ),
    "mobilenet": Family(named("MobileNetV2", depth_multiplier=0.25, initializer_range=0.3), SQUARES),
    "efficientnet": Family(
        named(
            "EfficientNet",
            width_coefficient=0.2,
            depth_coefficient=0.2,
            hidden_dim=256,
            initializer_range=0.5,
        ),
        IMAGES,
        is_pinned=True,
    ),
    "unet": Family(UNet, IMAGES, is_pinned=True),
    "detector": Family(Detector, IMAGES, is_pinned=True),
    "whisper": Family(
        named("Whisper", **TWO_STACKS, num_mel_bins=8, max_source_positions=20), answered(*SPECTRA), 3
    ),
    "wav2vec2": Family(
        named(
            "Wav2Vec2",
            **LAYERS,
            conv_dim=[16] * 7,
            num_conv_pos_embeddings=16,
            num_conv_pos_embedding_groups=2,
        ),
        SOUNDS,
        2,
    ),
}
