#!/bin/sh
# Solves Poisson's equation on a square by conjugate gradients, in one request and with curl alone.
# It prints the residual of every 20th step as it comes, and then the solution's greatest value.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 URL, as in $0 http://localhost:8642" >&2
    exit 2
fi

curl --silent --show-error --fail-with-body --no-buffer "${1%/}/v1/run" --data-binary @- <<'PROGRAM'
n, tolerance, most = 63, 1e-10, 1000

# Minus the Laplacian, on n by n points within edges that are held at 0.
def apply(u):
    p = pad(u, 1)
    return (4 * u - p[:-2, 1:-1] - p[2:, 1:-1] - p[1:-1, :-2] - p[1:-1, 2:]) * (n + 1) ** 2

b = ones([n, n], "float64")
x = zeros(b.shape, b.dtype)
r = direction = b
square = sum(r * r)
steps = 0
while sqrt(square) > tolerance * norm(b):
    assert steps < most, "it does not converge"
    applied = apply(direction)
    length = square / sum(direction * applied)
    x += length * direction
    r -= length * applied
    square, previous = sum(r * r), square
    direction = r + square / previous * direction
    steps += 1
    if steps % 20 == 0:
        residual = sqrt(square) / norm(b)
        yield steps, residual

steps, residual, peak = steps, norm(b - apply(x)) / norm(b), max(x)
PROGRAM
