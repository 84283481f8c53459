"""Cases for the rows of the domain com.microsoft, which onnxruntime defines."""

from typing import Any

import numpy as np
from cases import Node, f, op, u8, unit, whole


def ms(name: str, *inputs: Any, **attributes: Any) -> Node:
    return op.node(name, *inputs, domain="com.microsoft", **attributes)


def i32(*numbers: int) -> np.ndarray:
    return np.array(numbers, np.int32)


def quantised(*shape: int) -> list[np.ndarray]:
    return [u8(*shape), unit() / 50, u8()]


def grouped(
    new: int, past: int, last: list[int], *rest: Any, packed: bool = False, **attributes: Any
) -> Node:
    parts = [f(2, new, 128), None, None] if packed else [f(2, new, 64), f(2, new, 32), f(2, new, 32)]
    caches, total = [f(2, 2, past, 16), f(2, 2, past, 16)], np.array(max(last) + 1, np.int32)
    heads = {"num_heads": 4, "kv_num_heads": 2}
    return ms(
        "GroupQueryAttention", *parts, *caches, i32(*last), total, *rest, **heads, **attributes, outputs=3
    )


SEEN, TURNS, COARSE = np.array([[1, 1, 1], [1, 1, 0]], np.int32), [f(9, 8), f(9, 8)], [unit() / 5, u8()]
IDS = [whole(0, 7, 2, 3, dtype="int32"), whole(0, 2, 2, 3, dtype="int32")]
SOFTMAX = {"domain": "com.microsoft", "axis": -1, "opset": 13}
LSTM_WEIGHTS = [whole(-60, 60, 2, n, 12, dtype="int8") for n in (2, 3)]
LSTM_STEPS = [unit(2, 12) / 50, np.zeros((2, 12), np.int8), unit(2) / 50, np.zeros(2, np.int8)]

CASES = [
    *[ms(name, f(2, 5)) for name in ("Gelu", "QuickGelu")],
    *[ms(name, f(2, 5), f(5)) for name in ("BiasGelu", "FastGelu")],
    ms("FusedMatMul", f(2, 4, 3), f(5, 4), transA=1, transB=1, alpha=0.5),
    op.SimplifiedLayerNormalization(f(2, 3, 4), f(4), epsilon=0.1),
    ms("SkipLayerNormalization", f(2, 3, 4), f(3, 4), f(4), f(4), f(4), epsilon=0.1),
    ms("SkipSimplifiedLayerNormalization", f(2, 3, 4), f(2, 3, 4), f(4), epsilon=0.1),
    ms("EmbedLayerNormalization", *IDS, f(7, 4), f(5, 4), f(2, 4), f(4), f(4), SEEN, outputs=3),
    ms("RotaryEmbedding", f(2, 3, 32), np.array([4]), *TURNS),
    ms("RotaryEmbedding", f(2, 2, 3, 16), whole(0, 9, 2, 3), *TURNS, interleaved=1),
    ms("Attention", f(2, 3, 5), f(5, 22), f(22), i32(3, 2), num_heads=2, qkv_hidden_sizes=[8, 8, 6]),
    ms(
        "Attention",
        f(2, 3, 5),
        f(5, 12),
        f(12),
        None,
        f(2, 2, 2, 4, 2),
        num_heads=2,
        unidirectional=1,
        outputs=2,
    ),
    ms("MultiHeadAttention", f(2, 4, 8), f(2, 3, 8), f(2, 3, 6), f(22), SEEN, f(1, 2, 4, 3), num_heads=2),
    ms("MultiHeadAttention", f(2, 4, 8), f(2, 2, 3, 4), f(2, 2, 3, 4), num_heads=2, scale=0.3),
    ms(
        "MultiHeadAttention",
        *[f(2, 2, 8) for _ in "qkv"],
        None,
        None,
        None,
        f(2, 2, 3, 4),
        f(2, 2, 3, 4),
        num_heads=2,
        unidirectional=1,
        outputs=3,
    ),
    grouped(5, 0, [4, 4], *TURNS, do_rotary=1, local_window_size=2),
    grouped(1, 4, [4, 2], *TURNS, do_rotary=1, rotary_interleaved=1, packed=True),
    grouped(1, 4, [4, 4], None, None, None, f(2, 1, 1, 5), softcap=2.0, scale=0.5),
    ms("QuantizeLinear", f(2, 3), *COARSE),
    ms("DequantizeLinear", *quantised(2, 3)),
    ms("MatMulIntegerToFloat", u8(2, 5), u8(5, 3) // 2, unit(1), unit(3), u8(1), u8(3), f(3)),
    ms("DynamicQuantizeMatMul", f(2, 5), whole(-60, 60, 5, 3, dtype="int8"), unit(3) / 50, None, f(3)),
    ms("QGemm", *quantised(2, 5), *quantised(3, 5), whole(-99, 99, 3, dtype="int32"), *COARSE, transB=1),
    *[ms(name, *quantised(2, 3), *quantised(3), *COARSE) for name in ("QLinearAdd", "QLinearMul")],
    *[ms(name, *quantised(2, 3, 4, 5), *COARSE) for name in ("QLinearSigmoid", "QLinearGlobalAveragePool")],
    ms("QLinearLeakyRelu", *quantised(2, 5), *COARSE, alpha=0.3),
    Node("QLinearSoftmax", (u8(2, 5), 0.03, None, 1 / 256, np.zeros((), np.uint8)), SOFTMAX, 1, 21),
    ms("QLinearConcat", *COARSE, *quantised(2, 3), *quantised(2, 1), axis=1),
    ms("QLinearAveragePool", *quantised(2, 3, 4, 5), *COARSE, kernel_shape=[2, 3], pads=[1, 0, 0, 1]),
    ms(
        "DynamicQuantizeLSTM",
        f(3, 1, 2),
        *LSTM_WEIGHTS,
        f(2, 24),
        None,
        None,
        None,
        None,
        *LSTM_STEPS,
        hidden_size=3,
        direction="bidirectional",
        outputs=3,
    ),
    ms("MatMulNBits", f(2, 40), u8(5, 3, 8), unit(15) / 8, K=40, N=5, block_size=16, bits=4),
    ms(
        "MatMulNBits",
        f(2, 48),
        u8(5, 3, 8),
        unit(5, 3) / 8,
        u8(5, 2),
        None,
        f(5),
        K=48,
        N=5,
        block_size=16,
        bits=4,
    ),
    ms("MatMulNBits", f(1, 32), u8(5, 2, 16), unit(10) / 99, u8(10), K=32, N=5, block_size=16, bits=8),
    ms("GatherBlockQuantized", u8(7, 16), whole(0, 7, 2, 3), unit(7, 2), u8(7, 1), block_size=16),
]
