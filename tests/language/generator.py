"""Random programs that both Python and the daemon can run.

A *count* is a whole scalar, a *number* is a count or a tensor of rank 0, and all *vectors* have the length of
the input `v0`. Whole programs keep their values small and exact; smooth ones have gradients.
"""

import random
import re
from dataclasses import dataclass, field, replace

# In a form, $C, $N, $V and $B stand for a count, a number, a vector and a condition, $L for a list of
# vectors, and $d for a digit from 1 on. The lower-case $c, $n and $v are variables that may be assigned.
FORMS = {
    "C": [
        *("$C + $C", "$C - $C", "$C * $d", "($C) // $d", "($C) % $d", "-$C", "($C << 2)", "($C >> 1)"),
        *("($C or $C)", "($C and $C)", "($C if $B else $C)", "int($B)", "len($V)", "len($L)", "($V).size"),
    ],
    "N": [
        *("$C", "$N + $N", "$N - $N", "($N if $B else $N)", "sum($V)", "($V)[($C) % 3]", "($V)[-1]"),
        *("sum(($V)[($C) % 4:])", "sum(($V)[:($C) % 4])", "mean_of($V)"),
    ],
    "V": [
        *("$V + $V", "$V - ($N)", "($V) * $d", "($V)[::-1]", "($V if $B else $V)", "$L[-1]", "$L[0]"),
        *("sum(stack($L), axis=0)", "concat([($V)[1:], ($V)[:1]])", "maximum(*[$V, $V])"),
    ],
    "L": [
        *("[$V, $V]", "[*$L, $V]", "[$V + q for q in range($d)]", "[e * 2 for e in $L]"),
        "[e - q for q, e in enumerate($L) if q != 1]",
        "[$V - q * r for q in range(2) for r in (1, 3) if not q or $B]",
    ],
    "B": [
        *("$C < $C", "($C) % 2 == 0", "$C != $d", "$N > $N + 0.37", "any($V > $N + 0.37)", "not $B"),
        *("($B and $B)", "($B or $B)", "$B and $B or $B", "($C < len(v0) and v0[len(v0) - 1] > 0)"),
    ],
}
WHOLE_FORMS = {
    "C": ["int($N)"],
    "N": ["($N) * ($N) % 101", "($N or $N)", "($N and $N)", "sum(arange(($C) % 7))", "max($V)"],
    "V": ["($V) * ($V) % 101", "where($V > $V, $V, $N)", "($V >> 1)", "$V + arange(len(v0))"],
    "B": ["$N == $N", "bool($N)", "sum(v0[v0 > ($N) % 50]) > 99"],
}
SMOOTH_FORMS = {"N": ["sin($N + sum($V))"], "V": ["sin($V) * ($V)", "tanh($V)"]}
CHANGES = [
    *("$c = ($C) % 23", "$c += 1", "$c, $c = ($C) % 23, ($C) % 23", "$n = held($N)", "$n -= held($N)"),
    *("$v = held($V)", "$v = held($V)", "$v, $v = held($V), held($V)", "$v += held($N)"),
    *("$v[($C) % 3] = held($N)", "$v[-1] += held($N)", "$v[1:] = held($V)[:-1]", "$v[($C) % 4:] -= 1"),
    *("$v[$V > $N + 0.37] = held($N)", "$v[[2, 0, 2]] += held($V)[:3]", "pass"),
]
STATE_CHANGES = [
    *("log = concat([log, held($V)[:2]])", "table[($C) % 5] = held($V)[:3]", "table[-2:, ($C) % 3] += 1"),
    *("$n = held(sum(table[($C) % 5]) + log[-1])", "$c = len(log) % 23"),
    *("spare = table", "table, spare = spare, table", "spare[[($C) % 5, 1]] += table[2] % 7"),
    *("table[($C) % 5] -= spare[-1] % 7", "log = concat([log, spare[($C) % 5]])", "log[($C) % 3] = held($N)"),
]
# The input `one` is a float64 tensor, so that no scalar is rounded to float32. A gentle slope keeps loops
# from turning chaotic, which would defeat finite differences.
OPENINGS = {
    False: "def held(x): return x % 101\ndef mean_of(x): return sum(x) // len(x)\n",
    True: "def held(x): return tanh(x * one / 8) * 2\ndef mean_of(x): return mean(x)\n",
}
VARIABLES = {"C": ["c0", "c1"], "N": ["n0", "n1"], "V": ["v0", "v1"]}


@dataclass(frozen=True)
class Scope:
    assignable: dict[str, list[str]]
    readable: dict[str, list[str]]
    depth: int = 0
    loops: int = 0  # how many more may nest
    in_loop: bool = False
    result: str = ""  # the kind that its function returns

    def reading(self, **names: list[str]) -> "Scope":
        return replace(
            self, readable={kind: old + names.get(kind, []) for kind, old in self.readable.items()}
        )


@dataclass
class Generator:
    dice: random.Random
    is_smooth: bool = False
    has_state: bool = False  # the stored tensors `log` and `table`
    yields: bool = False
    calls: dict[str, list[str]] = field(default_factory=dict)  # more forms, by kind
    names: int = 0

    def fresh(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def fill(self, form: str, scope: Scope, depth: int = 2) -> str:
        def blank(match: re.Match[str]) -> str:
            kind = match[1]
            if kind == "d":
                return str(self.dice.randint(1, 4))
            if kind.islower():
                return self.dice.choice(scope.assignable[kind.upper()])
            return self.expression(kind, scope, depth)

        return re.sub(r"\$(\w)", blank, form)

    def expression(self, kind: str, scope: Scope, depth: int) -> str:
        if depth <= 0 or self.dice.random() < 0.3:
            leaves = {"L": ["[$V, $V]"], "B": ["$C > 1", "$N > 0.37"], "C": ["$d"]}.get(kind, [])
            return self.fill(self.dice.choice(leaves + scope.readable.get(kind, [])), scope, 0)
        more = SMOOTH_FORMS if self.is_smooth else WHOLE_FORMS
        form = self.dice.choice(FORMS[kind] + more.get(kind, []) + self.calls.get(kind, []) * 2)
        return self.fill(form, scope, depth - 1)

    def block(self, scope: Scope, most: int = 3) -> list[str]:
        inner = replace(scope, depth=scope.depth + 1)
        return ["    " + line for _ in range(self.dice.randint(1, most)) for line in self.statement(inner)]

    def branch(self, scope: Scope) -> list[str]:
        headings = [
            "if $B:",
            *["elif $B:"] * self.dice.choice([0, 0, 1]),
            *["else:"] * self.dice.randint(0, 1),
        ]
        return [line for heading in headings for line in [self.fill(heading, scope), *self.block(scope, 2)]]

    def loop(self, scope: Scope) -> list[str]:
        i, e = self.fresh("i"), self.fresh("e")
        opening, names = self.dice.choice(
            [
                ([f"for {i} in range($d):"], {"C": [i]}),
                ([f"for {i} in range(($C) % 6):"], {"C": [i]}),
                ([f"for {i} in range($d * 2, -1, -$d):"], {"C": [i]}),
                ([f"for {e} in $L:"], {"V": [e]}),
                ([f"for {e} in ($V)[:4]:"], {"N": [e]}),
                ([f"for {i}, {e} in enumerate(stack($L)):"], {"C": [i], "V": [e]}),
                ([f"for {i}, {e} in zip(range(3), $V):"], {"C": [i], "N": [e]}),
                ([f"{i} = 0", f"while {i} < 4 and ($B):", f"    {i} += 1"], {"C": [i]}),
                ([f"{i} = 0", "while True:", f"    {i} += 1", f"    if {i} > $d: break"], {"C": [i]}),
            ]
        )
        inner = replace(scope.reading(**names), loops=scope.loops - 1, in_loop=True)
        return [self.fill(line, scope, 1) for line in opening] + self.block(inner)

    def long_loop(self, scope: Scope) -> list[str]:
        i = self.fresh("i")
        inner = replace(scope.reading(C=[i]), loops=0, in_loop=True)
        return [f"for {i} in range({self.dice.randint(100, 300)} + c0):", *self.block(inner)]

    def statement(self, scope: Scope) -> list[str]:
        luck = self.dice.random()
        if luck < 0.2 and scope.depth < 3:
            return self.branch(scope)
        if luck < 0.4 and scope.depth < 3 and scope.loops:
            return self.loop(scope)
        forms = list(CHANGES)
        if scope.in_loop:
            forms += ["if $B: break", "if $B: continue"] * 2
        if scope.result:
            forms += [f"if $B: return held(${scope.result})"] * 2
        else:
            forms += STATE_CHANGES * 2 * self.has_state + ["yield $c, $v", "yield $n"] * self.yields
        return [self.fill(self.dice.choice(forms), scope)]

    def function(self, outer: Scope) -> list[str]:
        name, result = self.fresh("f"), self.dice.choice("NV")
        own = {"C": ["c"], "N": ["n"], "V": ["v"]}
        scope = replace(outer.reading(**own), assignable=own, loops=1, result=result)
        lines = [self.fill(f"def {name}(v, n=$N, c=$d):", outer, 0), *self.block(scope)]
        lines.append(self.fill(f"    return held(${result})", scope))
        calls = [f"{name}($V)", f"{name}($V, $N, ($C) % 9)", f"{name}(c=($C) % 9, v=$V)"]
        self.calls[result] = [self.dice.choice(calls)]
        return lines

    def program(self, is_long: bool = False) -> str:
        """It reads the inputs in VARIABLES, and leaves its results under their names."""
        scope = Scope(VARIABLES, VARIABLES, loops=2)
        lines = [line for _ in range(self.dice.randint(0, 2)) for line in self.function(scope)]
        if is_long:
            self.calls = {}
        for _ in range(self.dice.randint(1, 3)):
            lines += self.statement(scope)
        lines += self.long_loop(scope) if is_long else self.loop(scope)
        lines += self.statement(scope)
        return (
            OPENINGS[self.is_smooth]
            + "spare = table\n" * self.has_state
            + "".join(f"{line}\n" for line in lines)
        )
