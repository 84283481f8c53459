"""Whole graphs: shape arithmetic, control flow, functions, names, `?as=` and what is refused."""

import re

import harness
import numpy as np
import onnx
from cases import f
from importing import ImportingTest, Refusal, parsed
from onnx import numpy_helper

# As PyTorch's exporter writes a split into heads, positions, an expanded mask and a resize.
SHAPES = """g (float[b, n, 8] x) => (float[b, 2, n, 4] y, float[b, n] z, float[b, m, 8] half)
    <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] open = {-1}, int64[1] two = {2},
     int64[1] second = {1}, float[1] factor = {0.7}> {
    shape = Shape(x)  b = Gather(shape, zero)  n = Gather(shape, one)
    b1 = Unsqueeze(b, first)  n1 = Unsqueeze(n, first)  last = Shape<start = 2>(x)  width = Div(last, two)
    heads = Concat<axis = 0>(b1, n1, two, width)
    split = Reshape(x, heads)  y = Transpose<perm = [0, 2, 1, 3]>(split)
    wanted = Concat<axis = 0>(b1, open)  rank = Shape(wanted)
    ones = ConstantOfShape<value = int64[1] {1}>(rank)
    opens = Mul(ones, open)  is_open = Equal(wanted, opens)  full = Where(is_open, ones, wanted)
    positions = Range(zero, n, one)  spread = Expand(positions, full)  z = Cast<to = 1>(spread)
    real = Cast<to = 1>(n1)  scaled = Mul(real, factor)  floored = Floor(scaled)  m = Cast<to = 7>(floored)
    half = Slice(x, first, m, second)
}"""

LOOP = """g (int64 most, float limit, float[2] a, float[2] b) => (float[2] p, float[2] q, float[n, 2] all) {
    go = Constant<value = bool {1}>()
    p, q, all = Loop(most, go, a, b) <body = round (int64 i, bool on, float[2] a, float[2] b)
                                                   => (bool more, float[2] c, float[2] d, float[2] row) {
        d = Identity(a)  n = Cast<to = 1>(i)  c = Add(b, n)  row = Mul(c, d)
        total = ReduceSum<keepdims = 0>(c)  more = Less(total, limit)
    }>
}"""

BRANCHES = """g (bool[1] which, float[n] x) => (float[m] y) {
    y = If(which) <then_branch = a () => (float[m] r) { r = Concat<axis = 0>(x, x) },
                   else_branch = b () => (float[m] r) <float[1] w = {3}> { r = Mul(x, w) }>
}"""

# A loop over rows that branches on their values, and gathers a sequence.
NESTED = """g (float[n, 2] x) => (float[m, 2] y) <int64 zero = {0}, float none = {0}, bool go = {1}> {
    shape = Shape(x)  n = Gather(shape, zero)  empty = SequenceEmpty()
    rows = Loop(n, go, empty) <body = round (int64 i, bool on, seq(float[2]) s)
                                    => (bool more, seq(float[2]) t) {
        more = Identity(on)  row = Gather(x, i)  total = ReduceSum<keepdims = 0>(row)
        keeps = Greater(total, none)
        t = If(keeps) <then_branch = a () => (seq(float[2]) r) { r = SequenceInsert(s, row) },
                       else_branch = b () => (seq(float[2]) r) { r = Identity(s) }>
    }>
    y = ConcatFromSequence<axis = 0, new_axis = 1>(rows)
}"""

SCAN = """g (float[2] start, float[2, n] x) => (float[2] end, float[2, n] sums) {
    end, sums = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [1], body = round (float[2] s, float[2] item) => (float[2] t, float[2] u) {
        t = Add(s, item)  u = Neg(t)
    }>
}"""

FUNCTIONS = """g (float[n] x) => (float[n] y) { t = own.Outer<slope = 0.5>(x)  y = own.Inner(t) }
<domain: "own", opset_import: ["": 21, "own": 1]>
Outer <slope> (x) => (y) { t = Neg(x)  y = own.Inner<a: float = @slope>(t) }
<domain: "own", opset_import: ["": 21]>
Inner <a: float = 0.25> (x) => (y) { y = LeakyRelu<alpha: float = @a>(x) }"""

NAMES = """g (float[2] Add, float[2] inf, float[2] "a `b`.shape")
    => (float[2] Relu, float[2] "if", float[2] Add) {
    "None" = Add(Add, inf)  "0" = Relu("None")  Relu = Mul("0", "a `b`.shape")
    low = Constant<value = float {-inf}>()  "m.w" = Max(Relu, low)  float32 = Relu("m.w")  "if" = Neg(float32)
}"""

X_TO_Y = "g (float[2] x) => (float[2] y) "
OWN = '<domain: "own", opset_import: ["": 21, "own": 1]> '
REFUSED = {
    "unsupported.*: Absent, own.Other, Inner\"": X_TO_Y + """{ a = Absent(x)  b = own.Other(a)  c = Absent(b)
        y = If(c) <then_branch = t () => (float[2] r) { r = Inner(x) },
                   else_branch = e () => (float[2] x) {}> }""",
    "unsupported.*: wide": X_TO_Y + "{ y = wide(x) }",
    "unsupported.*Relu: the attribute 'slope'": X_TO_Y + "{ y = Relu<slope = 1>(x) }",
    "unsupported.*only none . tanh": X_TO_Y + '{ y = Gelu<approximate = "rough">(x) }',
    "unsupported.*bits cannot be '3'": X_TO_Y + "{ y = com.microsoft.MatMulNBits<bits = 3>(x, x, x) }",
    "unsupported.*groups cannot be 'x'": X_TO_Y + "{ y = com.microsoft.MatMulNBits(x, x, x, x, x) }",
    "unsupported.*no dtype like": X_TO_Y + "{ y = Cast<to = 8>(x) }",
    "unsupported.*the input 'x': only dense": "g (seq(float[2]) x) => (int64 y) { y = SequenceLength(x) }",
    "invalid_request.*'b' is read before": X_TO_Y + "{ y = Relu(b)  b = Relu(y) }",
    "invalid_request.*'y' is read before": X_TO_Y + "{ z = Relu(x) }",
    "invalid_request.*'y' is defined twice": X_TO_Y + "{ y = Relu(x)  y = Neg(x) }",
    "invalid_request.*b is missing": X_TO_Y + "{ y = Add(x) }",
    "invalid_request.*too many inputs": X_TO_Y + "{ y = Relu(x, x) }",
    "invalid_request.*cannot have 2 outputs": X_TO_Y + "{ y, z = Relu(x) }",
    "invalid_request.*then_branch is missing": X_TO_Y + "{ y = If(x) }",
    "invalid_request.*calls itself": X_TO_Y + "{ y = own.F(x) }" + OWN + "F (x) => (y) { y = own.F(x) }",
    "too_large": X_TO_Y + "{ y = own.F50(x) }" + OWN + "F0 (x) => (y) { y = Neg(x) }"
    + "".join(f"{OWN} F{n + 1} (x) => (y) {{ t = own.F{n}(x)  y = own.F{n}(t) }}" for n in range(50)),
}  # fmt: skip


class Graphs(ImportingTest):
    def test_shape_arithmetic_neither_pins_nor_cuts(self) -> None:
        self.assert_agrees(parsed(SHAPES), *[{"x": f(b, n, 8)} for b in (1, 3) for n in (1, 7, 10, 20, 30)])
        plan = self.explained({"x": f(1, 10, 8)})
        self.assertEqual((plan["batches"], plan["notes"]), (True, []))

    def test_a_chain_of_divisions_does_not_cut(self) -> None:
        halvings = "".join(f"n{i + 1} = Div(n{i}, two) " for i in range(9))
        graph = f"""g (float[n] x) => (float[m] y) <int64[1] zero = {{0}}, int64[1] two = {{2}}> {{
            n0 = Shape(x)  {halvings}  y = Slice(x, zero, n9) }}"""
        self.assert_agrees(parsed(graph), {"x": f(2000)}, {"x": f(3000)})
        self.assertEqual(self.explained({"x": f(2000)})["notes"], [])

    def test_margins_that_follow_a_length_do_not_pin(self) -> None:
        graph = """g (float[n] x) => (float[m] y) <int64[1] two = {2}> {
            n = Shape(x)  pads = Concat<axis = 0>(two, n)  y = Pad(x, pads) }"""
        self.assert_agrees(parsed(graph), {"x": f(5)}, {"x": f(7)})
        self.assertEqual(self.explained({"x": f(5)})["notes"], [])

    def test_weights_are_stored_as_their_op_reads_them(self) -> None:
        graph = """g (float[1, 40, 5, 5] x) => (float[1, n, 3, 4] y, float[n, 3] z) {
            y = Conv(x, w)  z = ReduceMax<keepdims = 0>(w, axes) }"""
        model = onnx.load_from_string(parsed(graph))
        for filters, query, within in (2, "", 2e-5), (1200, "", 2e-5), (1200, "?as=float16", 0.05):
            weights = {"w": f(filters, 40, 3, 2), "axes": np.array([1, 3])}
            del model.graph.initializer[:]
            model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
            self.assert_agrees(model.SerializeToString(), {"x": f(1, 40, 5, 5)}, query=query, within=within)
            self.assertEqual(self.fetch("/v1/sessions/s/tensors")["m.w"]["shape"], [filters, 3, 2, 40])

    def test_so_are_those_of_products_in_half_precision(self) -> None:
        graph = """g (float[2, 40] x) => (float[3, 2, 30] y) {
            p = Gemm(x, a)  q = Gemm<transB = 1>(p, b)  y = MatMul(q, c) }"""
        model = onnx.load_from_string(parsed(graph))
        weights = {"a": f(40, 50) / 6, "b": f(60, 50) / 7, "c": f(3, 60, 30) / 8}
        model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
        self.assert_agrees(model.SerializeToString(), {"x": f(2, 40)}, query="?as=float16", within=0.01)
        stored = self.fetch("/v1/sessions/s/tensors")
        self.assertEqual(
            [stored[f"m.{name}"]["shape"] for name in weights], [[50, 40], [60, 50], [3, 30, 60]]
        )

    def test_a_long_model_may_have_more_operations(self) -> None:
        steps = "".join(f"x{i + 1} = Slice(x{i}, zero, end, zero) " for i in range(5000))
        start = "g (float[2] x0) => (float[2] x5000) <int64[1] zero = {0}, int64[1] end = {9}>"
        self.assert_agrees(parsed(f"{start} {{ {steps} }}"), {"x0": f(2)})
        self.assertEqual(self.explained({"x0": f(2)})["notes"], [])

    def test_a_stop_keeps_only_what_is_read_later(self) -> None:
        steps = "".join(f'"layer.{i + 1}" = Neg("layer.{i}") ' for i in range(4200))
        graph = f"""g (float[2] "layer.0") => (float[n] y) <int64 zero = {{0}}, int64 one = {{1}}> {{ {steps}
            most = ArgMax<keepdims = 0>("layer.4200")  r = Range(zero, most, one)  y = Cast<to = 1>(r) }}"""
        self.assert_agrees(parsed(graph), {"layer.0": np.array([1, 2], np.float32)})

    def test_conversion_spares_shape_arithmetic(self) -> None:
        self.assert_agrees(parsed(SHAPES), {"x": f(1, 3001, 8)}, query="?as=bfloat16", within=0.01)
        self.assertEqual(self.explained({"x": f(1, 10, 8)})["notes"], [])

    def test_conversion_spares_the_squares_of_a_norm(self) -> None:
        graph = """g (float[2, 8] x) => (float[2, 8] y)
            <float two = {2}, float tiny = {1e-12}, int64[1] last = {-1}> {
            squares = Pow(x, two)  mean = ReduceMean(squares, last)  above = Add(mean, tiny)
            root = Sqrt(above)  y = Div(x, root) }"""
        x = f(2, 8) * np.array([[5000], [0]], np.float32)
        self.assert_agrees(parsed(graph), {"x": x}, query="?as=float16", within=2e-3)

    def test_loop(self) -> None:
        ends = [(0, 9), (5, 1e9), (1000, 30), (100, 1e9)]
        runs = [
            {"most": np.array(n), "limit": np.array(v, np.float32), "a": f(2), "b": f(2)} for n, v in ends
        ]
        self.assert_agrees(parsed(LOOP), *runs)

    def test_if(self) -> None:
        self.assert_agrees(parsed(BRANCHES), *[{"which": np.array([b]), "x": f(3)} for b in (True, False)])

    def test_a_branch_and_a_sequence_in_a_loop(self) -> None:
        self.assert_agrees(parsed(NESTED), *[{"x": f(n, 2) + 0.5} for n in (9, 80)])

    def test_scan(self) -> None:
        self.assert_agrees(parsed(SCAN), *[{"start": f(2), "x": f(2, n)} for n in (1, 4, 90)])

    def test_a_long_scan_is_not_planned_for_each_piece(self) -> None:
        def plans() -> int:
            return int(
                re.findall(rb"\ntensord_plan_cache_misses_total (\d+)", self.send("GET", "/metrics"))[0]
            )

        graph = """g (float[192] start, float[n, 192] x) => (float[192] end, float[n, 192] sums) {
            end, sums = Scan(start, x) <num_scan_inputs = 1, body = round (float[192] s, float[192] item)
                => (float[192] t, float[192] u) { t = Add(s, item)  u = Neg(t) }> }"""
        before = plans()
        self.assert_agrees(parsed(graph), {"start": f(192), "x": f(8000, 192)})
        self.assertLess(plans() - before, 120)  # for 250 pieces

    def test_functions(self) -> None:
        self.put(parsed(FUNCTIONS))
        self.assertEqual(self.answers({"x": np.array([8, -8], np.float32)})["y"].tolist(), [-1, 8])

    def test_names_that_mean_something_in_a_program(self) -> None:
        self.assert_agrees(parsed(NAMES), {"Add": f(2), "inf": f(2) + 3, "a `b`.shape": f(2)})

    def test_conversion_clamps_finite_constants(self) -> None:
        graph = """g (float[1] x) => (float[3] y) { least = Constant<value_floats = [-3e38, -inf, 1.0001]>()
                                                    y = Mul(x, least) }"""
        self.put(parsed(graph), "?as=float16")
        wanted = np.array([-65504, -np.inf, 1], np.float32)
        self.assert_close(self.answers({"x": np.ones(1, np.float32)}), {"y": wanted}, within=0)

    def test_refusals(self) -> None:
        for message, graph in REFUSED.items():
            with self.subTest(message), self.assertRaisesRegex(Refusal, message):
                self.put(parsed(graph))
        with self.assertRaisesRegex(Refusal, "unsupported.*opset 30"):
            self.put(parsed(X_TO_Y + "{ y = Relu(x) }", opset=30))


if __name__ == "__main__":
    harness.main()
