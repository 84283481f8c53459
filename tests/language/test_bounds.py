"""Short texts that name enormous work are refused, before they have cost much."""

import harness
import tensord
from comparing import ComparingTest


def doubling(first: str, body: str, levels: int = 60) -> str:
    """Each function calls the one before it, which the body knows as `f`, twice."""
    steps = "".join(f"def f{n + 1}(x): return {body.replace('f(', f'f{n}(')}\n" for n in range(levels))
    return f"def f0(x): return {first}\n{steps}f{levels}(x)"


ENORMOUS = {
    "calls that double": doubling("x + 1", "f(f(x))"),
    "calls that double and do nothing": doubling("x", "f(f(x))"),
    "calls that double in a comprehension": doubling("x", "[f(x) for i in range(2)][0]"),
    "calls that double in a loop": "for i in range(2):\n    "
    + doubling("x", "f(f(x))").replace("\n", "\n    "),
    "a huge comprehension": "stack([x + i for i in range(10 ** 15)])",
    "one that computes nothing": "y = [x for i in range(10 ** 15)]",
    "one that keeps nothing": "y = [x for i in range(10 ** 15) if False]",
    "one of many small ranges": "y = [x" + " for i in range(10)" * 15 + "]",
    "one over a huge tensor": "y = [x * e for e in zeros(10 ** 12)]",
    "a huge range, spread": "y = [x, *range(10 ** 15)]",
    "a huge tensor, spread": "maximum(x, *zeros(10 ** 12))",
    "a huge zip, spread": "y = [x, *zip(range(10 ** 15), enumerate(range(10 ** 15)))]",
    "a list that doubles": "a = [x]\n" + "a = [*a, *a]\n" * 60 + "len(a)",
    "a long list that is copied often": "a = [x for i in range(15000)]\n" + "a[0] = x\n" * 15000 + "len(a)",
    "a huge unstack": "x + len(unstack(zeros(10 ** 12)))",
}


class Bounds(ComparingTest):
    # A refusal that came only with the timeout, or for want of memory, would have another code.
    flags = ("--request-timeout", "10")

    def test_enormous_programs_are_refused(self) -> None:
        for label, text in ENORMOUS.items():
            with self.subTest(label), self.assertRaises(tensord.Error) as caught:
                self.session.run(text, x=[1.0])
            with self.subTest(label):
                self.assertEqual(caught.exception.code, "too_large", caught.exception)

    def test_stored_programs_that_double_are_refused(self) -> None:
        self.session.put_program("p0", "x + 1", {"x": ("float32", [1])})
        for n in range(40):
            twice = f"call('p{n}', x=call('p{n}', x=x))"
            self.session.put_program(f"p{n + 1}", twice, {"x": ("float32", [1])})
        with self.assertRaises(tensord.Error) as caught:
            self.session.run("call('p40', x=x)", x=[1.0])
        self.assertEqual(caught.exception.code, "too_large", caught.exception)


if __name__ == "__main__":
    harness.main()
