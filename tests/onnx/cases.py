"""Small models for each row of the table of ops. An array is an input, and a number or a list a constant."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

random = np.random.default_rng(1)


@dataclass
class Node:
    op: str
    inputs: tuple[Any, ...]
    attributes: dict[str, Any]
    outputs: int
    opset: int


class Ops:
    def __getattr__(self, op: str) -> Any:
        return functools.partial(self.node, op)

    def node(self, op: str, *inputs: Any, outputs: int = 1, opset: int = 21, **attributes: Any) -> Node:
        return Node(op, inputs, attributes, outputs, opset)


def f(*shape: int) -> np.ndarray:
    return np.asarray(random.normal(size=shape), np.float32)


def unit(*shape: int) -> np.ndarray:
    return np.asarray(random.uniform(0.1, 0.9, shape), np.float32)


def whole(low: int, high: int, *shape: int, dtype: str = "int64") -> np.ndarray:
    return np.asarray(random.integers(low, high, shape), dtype)


def bits(*shape: int) -> np.ndarray:
    return whole(0, 2, *shape, dtype="bool")


def u8(*shape: int) -> np.ndarray:
    return whole(0, 256, *shape, dtype="uint8")


def named(names: str) -> list[Any]:
    return [getattr(op, name) for name in names.split()]


def recurrent(gates: int, directions: int) -> list[np.ndarray]:
    return [f(4, 3, 2), f(directions, 5 * gates, 2), f(directions, 5 * gates, 5), f(directions, 10 * gates)]


op = Ops()
SIGNED, DIVISORS = np.array([7, -7, 7, -7, 0, 6]), np.array([2, 2, -2, -2, 3, -3])
ODD = np.array([0, -1, np.inf, -np.inf, np.nan], np.float32)
IMAGE, LENGTHS = f(2, 4, 7, 6), np.array([4, 1, 3], np.int32)
WINDOW = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
PAIR = op.SequenceConstruct(f(2, 3), f(2, 3))
BOXES = np.array([[0.5, 1, 5, 6], [-2, 2, 3, 9], [1, 1, 1.2, 1.5]], np.float32)

FOR_ONNXRUNTIME = [
    *[
        o(f(2, 3) * 3)
        for o in named("Abs Asinh Atan Ceil Cos Cosh Erf Exp Floor Identity Neg Relu Round Sigmoid Sign")
    ],
    *[
        o(f(2, 3) * 3)
        for o in named("Sin Sinh Softplus Softsign Tanh Celu Elu Selu HardSigmoid HardSwish LeakyRelu")
    ],
    *[
        o(f(2, 3, 2) * 3)
        for o in named("ThresholdedRelu Mish Shrink Gelu Size Shape Transpose Flatten Dropout")
    ],
    *[o(unit(5)) for o in named("Acos Asin Atanh Log Reciprocal Sqrt Tan")],
    *[o(f(2, 3), f(3)) for o in named("Add Sub Mul Div PRelu")],
    *[o(whole(0, 3, 4, 3), whole(0, 3, 3)) for o in named("Equal Less LessOrEqual Greater GreaterOrEqual")],
    *[o(bits(4, 3), bits(3)) for o in named("And Or Xor")],
    *[o(SIGNED, DIVISORS) for o in named("BitwiseAnd BitwiseOr BitwiseXor Div Mod")],
    *[o(f(2, 3), f(3), f()) for o in named("Sum Mean Max Min")],
    op.Acosh(unit(3) + 1),
    op.IsNaN(ODD),
    op.IsInf(ODD, detect_negative=0),
    op.Not(bits(4)),
    op.BitwiseNot(SIGNED),
    op.Mod(SIGNED, DIVISORS, fmod=1),
    op.Mod(f(9) * 5, f(9), fmod=1),
    op.Gelu(f(5), approximate="tanh"),
    op.Pow(unit(4), f(4)),
    op.Pow(f(4), 2.0),
    op.Pow(SIGNED, 3),
    op.Pow(f(4), whole(-2, 3, 4)),
    op.BitShift(u8(5), whole(0, 8, 5, dtype="uint8"), direction="LEFT"),
    op.Where(bits(2, 3), f(3), f()),
    op.Cast(f(5) * 9, to=6),
    op.Cast(SIGNED, to=9),
    op.CastLike(SIGNED, f(1)),
    op.Clip(f(9), None, 0.5),
    op.Clip(f(9), min=-0.5, opset=7),
    # Shapes
    op.Shape(IMAGE, start=1, end=-1),
    op.Reshape(IMAGE, [0, -1, 3]),
    op.Reshape(f(0, 2), [2, 0], allowzero=1),
    op.Reshape(IMAGE, np.array([-1, 7])),
    op.Concat(f(2, 1), f(2, 3), axis=-1),
    op.Expand(f(3, 1), [2, 1, 4]),
    op.Squeeze(f(1, 3, 1), [-1]),
    op.Squeeze(f(1, 3, 1), opset=11),
    op.Unsqueeze(f(3), axes=[2, 0], opset=11),
    op.Tile(f(2, 3), [2, 3]),
    op.Trilu(f(3, 4), -1, upper=0),
    op.EyeLike(f(3, 4), k=1, dtype=7),
    op.Slice(IMAGE, [1, -1], [2**63 - 1, -(2**63)], [1, 2], [2, -3]),
    op.Slice(IMAGE, starts=[1], ends=[9], opset=9),
    op.Split(f(7, 2), num_outputs=3, outputs=3),
    op.Split(f(2, 5), axis=1, split=[1, 4], outputs=2, opset=11),
    op.AveragePool(IMAGE, kernel_shape=[900, 4], strides=[900, 4], ceil_mode=1),
    op.Pad(f(3), [-4, 2], f()),
    op.Pad(f(3, 4), [1, -1, 0, 2], f()),
    op.Pad(f(3, 4), pads=[0, 1, 2, 0], value=3.0, opset=7),
    *[op.Pad(f(3, 4), [2, 1], None, [-1], mode=mode) for mode in ("reflect", "edge", "wrap")],
    op.CenterCropPad(f(7, 3), [4, 6]),
    op.SpaceToDepth(f(1, 2, 4, 6), blocksize=2),
    *[op.DepthToSpace(f(1, 8, 2, 3), blocksize=2, mode=mode) for mode in ("DCR", "CRD")],
    op.ConstantOfShape([2, 3]),
    op.Range(10, whole(0, 3), -3),
    op.Range(0.5, 2.0, 0.25),
    op.OneHot(whole(-4, 4, 2, 3), 4, f(2), axis=1),
    # Indexing
    op.Gather(IMAGE, whole(-7, 7, 2, 2), axis=2),
    op.GatherElements(f(3, 4), whole(-4, 4, 2, 5), axis=1),
    op.GatherND(IMAGE, whole(-4, 4, 2, 3, 2), batch_dims=1),
    op.Scatter(f(3, 2), [[2, 0]], f(1, 2), opset=9),
    *[
        op.ScatterND(f(3, 2), whole(0, 3, 9, 1), f(9, 2), reduction=how)
        for how in ("add", "mul", "max", "min")
    ],
    op.ScatterElements(f(3, 4), [[1, -1], [0, 2]], f(2, 2), axis=1),
    op.Compress(f(2, 5), bits(4), axis=1),
    op.TensorScatter(f(2, 1, 5, 2), f(2, 1, 2, 2), [4, 1], mode="circular", opset=24),
    op.NonZero(bits(3, 4)),
    op.TopK(f(4, 5), [2], axis=0, largest=0, outputs=2),
    op.ReverseSequence(f(4, 3, 2), [4, 1, 3]),
    op.Unique(whole(0, 5, 12), sorted=0, outputs=4),
    op.Unique(whole(0, 2, 2, 9), axis=1, outputs=4),
    op.NonMaxSuppression(unit(2, 12, 4), unit(2, 3, 12), [4], [0.2], [0.3]),
    # Sequences and optional values
    op.SequenceAt(op.SequenceInsert(PAIR, f(1), -1), 1),
    op.SequenceLength(op.SequenceEmpty()),
    op.ConcatFromSequence(op.SequenceErase(op.SplitToSequence(f(7, 2), 3), 0), axis=0),
    op.ConcatFromSequence(PAIR, axis=-1, new_axis=1),
    op.OptionalGetElement(op.Optional(f(2))),
    op.OptionalHasElement(op.Optional(f(2))),
    # Reductions
    *[
        o(unit(2, 3, 4), [0, -1], keepdims=0)
        for o in named("ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin")
    ],
    *[
        o(unit(2, 3), axes=[1], opset=11)
        for o in named("ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum ReduceLogSumExp")
    ],
    op.ReduceSum(f(2, 3)),
    op.ReduceSum(f(2, 3), noop_with_empty_axes=1),
    op.ReduceMax(f(2, 0), [1]),
    *[o(whole(0, 2, 3, 6, dtype="int32"), axis=1, select_last_index=1) for o in named("ArgMax ArgMin")],
    op.CumSum(f(3, 5), 1, exclusive=1, reverse=1),
    op.CumProd(f(7, 2), 0, exclusive=1, opset=26),
    *[o(f(2, 3, 4), axis=1, opset=opset) for o in named("Softmax LogSoftmax Hardmax") for opset in (11, 13)],
    op.SoftmaxCrossEntropyLoss(f(3, 4, 2), whole(0, 4, 3, 2), unit(4), ignore_index=1, outputs=2),
    op.NegativeLogLikelihoodLoss(f(3, 4), whole(0, 4, 3), reduction="none"),
    # Layers
    op.MatMul(f(2, 3, 4), f(4)),
    op.Gemm(f(3, 2), f(4, 3), f(4), alpha=0.5, beta=2.0, transA=1, transB=1),
    op.Einsum(f(2, 3, 4), f(2, 5, 4), equation="bqd, bkd -> bqk"),
    op.Det(f(2, 4, 4)),
    op.BatchNormalization(IMAGE, f(4), f(4), f(4), unit(4)),
    op.InstanceNormalization(IMAGE, f(4), f(4)),
    op.BatchNormalization(IMAGE, f(4), f(4), f(4), unit(4), training_mode=1, outputs=3),
    op.GroupNormalization(IMAGE, f(4), f(4), num_groups=2),
    op.MeanVarianceNormalization(IMAGE),
    op.LayerNormalization(IMAGE, f(6), f(6)),
    op.LayerNormalization(IMAGE, f(7, 6), axis=2, outputs=3),
    op.RMSNormalization(IMAGE, f(6), opset=23),
    op.LpNormalization(IMAGE, axis=1, p=1),
    op.LRN(IMAGE, size=3, alpha=0.5),
    op.RotaryEmbedding(f(2, 3, 8), f(9, 2), f(9, 2), whole(0, 9, 2, 3), num_heads=2, interleaved=1, opset=23),
    op.Attention(f(2, 3, 8), f(2, 5, 4), f(2, 5, 6), f(3, 5), q_num_heads=4, kv_num_heads=2, opset=23),
    op.Attention(
        *[f(1, 2, 3, 4) for _ in "qkv"], None, f(1, 2, 2, 4), f(1, 2, 2, 4), is_causal=1, outputs=3, opset=23
    ),
    op.Swish(f(5), alpha=2.0, opset=24),
    # Windows
    op.Conv(IMAGE, f(6, 2, 3, 2), f(6), group=2, **WINDOW),
    op.Conv(IMAGE, f(1, 4, 2, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
    op.ConvTranspose(IMAGE, f(4, 1, 3, 2), f(2), group=2, output_padding=[1, 0], **WINDOW),
    op.ConvTranspose(IMAGE, f(4, 1, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
    *[o(IMAGE) for o in named("GlobalAveragePool GlobalMaxPool GlobalLpPool")],
    *[o(IMAGE, **WINDOW, dilations=[d, d]) for o in named("MaxPool AveragePool LpPool") for d in (1, 2)],
    op.MaxPool(IMAGE, **WINDOW, ceil_mode=1, storage_order=1, outputs=2),
    op.AveragePool(IMAGE, **WINDOW, count_include_pad=1),
    op.MaxUnpool(f(1, 1, 2), [[[1, 2]]], kernel_shape=[2], strides=[2]),
    op.Col2Im(f(1, 8, 9), [4, 5], [2, 2], strides=[1, 2], pads=[0, 1, 0, 0]),
    # Sampling
    *[
        op.Resize(IMAGE, None, None, [2, 4, 4, 11], mode=mode, coordinate_transformation_mode=how)
        for mode in ("nearest", "linear", "cubic")
        for how in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
    ],
    op.Resize(IMAGE, None, [0.4, 0.5], axes=[2, 3], mode="linear", antialias=1),
    op.Resize(IMAGE, [1.0, 1.0, 2.0, 0.5], opset=10),
    op.Upsample(IMAGE, scales=[1.0, 1.0, 2.0, 1.5], mode="linear", opset=7),
    *[
        op.GridSample(IMAGE, f(2, 3, 2, 2), mode=mode, padding_mode=padding)
        for mode in ("nearest", "linear")
        for padding in ("zeros", "border", "reflection")
    ],
    op.GridSample(IMAGE, f(2, 3, 2, 2), mode="bicubic", align_corners=1, opset=16),
    op.AffineGrid(f(2, 2, 3), [2, 1, 3, 4]),
    op.RoiAlign(IMAGE, BOXES, [1, 0, 1], output_height=2, output_width=3),
    op.RoiAlign(IMAGE, BOXES, [0, 0, 1], sampling_ratio=2, opset=10),
    op.DeformConv(
        f(1, 4, 3, 4), f(2, 2, 2, 2), f(1, 16, 2, 3), f(2), unit(1, 8, 2, 3), group=2, offset_group=2
    ),
    # Recurrent layers
    op.RNN(*recurrent(1, 1), hidden_size=5, activations=["LeakyRelu"], activation_alpha=[0.3], outputs=2),
    *[
        op.GRU(
            *recurrent(3, 1), LENGTHS, hidden_size=5, direction="reverse", linear_before_reset=n, outputs=2
        )
        for n in (0, 1)
    ],
    op.LSTM(
        *recurrent(4, 2),
        LENGTHS,
        f(2, 3, 5),
        f(2, 3, 5),
        f(2, 15),
        hidden_size=5,
        direction="bidirectional",
        outputs=3,
    ),
    op.LSTM(f(150, 1, 2), f(1, 12, 2), f(1, 12, 3) / 4, hidden_size=3),
    # Quantised ops
    op.QuantizeLinear(f(2, 3) * 50, unit(3), u8(3)),
    op.DequantizeLinear(u8(2, 4), unit(2, 2), u8(2, 2), block_size=2),
    op.DynamicQuantizeLinear(f(3, 4), outputs=3),
    op.MatMulInteger(u8(2, 3, 4), u8(4, 5), u8(), u8(5)),
    op.QLinearMatMul(u8(3, 4), 0.01, u8(), u8(4, 2), 0.02, u8(), 0.07, u8()),
    op.ConvInteger(u8(1, 2, 4, 4), u8(3, 2, 2, 2), u8(), u8(), pads=[1, 0, 0, 1]),
    op.QLinearConv(
        u8(1, 2, 4, 4),
        0.01,
        u8(),
        u8(3, 2, 2, 2),
        unit(3) / 20,
        u8(),
        0.3,
        u8(),
        whole(-99, 99, 3, dtype="int32"),
    ),
    # Signals
    *[
        o(9, periodic=periodic)
        for o in named("HannWindow HammingWindow BlackmanWindow")
        for periodic in (0, 1)
    ],
    op.DFT(f(2, 8, 1), onesided=1, opset=17),
    op.DFT(f(2, 5, 2), 8, inverse=1),
    op.DFT(f(2, 4, 3, 2), 7, 1, inverse=1, onesided=1),
    op.STFT(f(1, 20, 1), 3, f(8)),
    op.MelWeightMatrix(6, 32, 8000, 20.0, 4000.0),
]

# What onnxruntime lacks is compared with the reference in the onnx package.
FOR_REFERENCE = [
    *[o(unit(3, 5), opset=29) for o in named("Expm1 Log1p LogCumSumExp")],
    *[o(f(5), f(5), opset=29) for o in named("SwiGLU GeGLU")],
    op.HammingWindow(7, alpha=0.6, beta=0.4, opset=29),
    op.GroupedMatMul(f(3, 4), f(5, 4, 2), whole(0, 5, 3, 2), f(5, 2), opset=29),
    op.CausalConvWithState(f(2, 3, 4), f(3, 1, 3), f(3), f(2, 3, 2), activation="silu", outputs=2, opset=27),
    op.LinearAttention(
        f(2, 3, 8),
        f(2, 3, 4),
        f(2, 3, 6),
        None,
        -unit(2, 3, 2),
        unit(2, 3, 2),
        q_num_heads=4,
        kv_num_heads=2,
        outputs=3,
        opset=29,
    ),
    op.Attention(
        *[f(2, 2, 4, 3) for _ in "qkv"],
        bits(4, 4),
        None,
        None,
        [4, 2],
        softcap=2.0,
        left_window_size=1,
        qk_matmul_output_mode=3,
        outputs=4,
        opset=25,
    ),
]

# Each with the mean and the standard deviation of its draws.
RANDOM = [
    (op.RandomUniform(shape=[9000], low=1.0, high=4.0), 2.5, 0.866),
    (op.RandomUniformLike(f(9000), seed=3.0), 0.5, 0.289),
    (op.RandomNormal(shape=[9000], mean=2.0, scale=0.5), 2, 0.5),
    (op.Sub(op.RandomNormalLike(f(9000)), op.RandomNormalLike(f(9000))), 0, 1.414),
    (op.Bernoulli(np.full(9000, 0.2, np.float32)), 0.2, 0.4),
    (op.Multinomial(np.log(np.array([[1, 2, 1]], np.float32)), sample_size=9000), 1, 0.707),
    (op.Dropout(np.ones(9000, np.float32), 0.2, True), 1, 0.5),
]

# Each with a later form that means the same.
OLD_FORMS = [
    (
        op.GroupNormalization(IMAGE, [2.0, 3.0], [0.5, 1.0], num_groups=2, opset=18),
        op.GroupNormalization(IMAGE, [2.0, 2.0, 3.0, 3.0], [0.5, 0.5, 1.0, 1.0], num_groups=2),
    ),
    (op.Dropout(IMAGE, ratio=0.3, opset=7), op.Identity(IMAGE)),
]
