// Programs to start from. None needs a session.

export const EXAMPLES = {
  Waves: {
    program: `t = linspace(0, 12, 400)
envelope = exp(-damping * t)
waves = stack([envelope * sin(3 * t), envelope])`,
    inputs: '{"damping": 0.25}',
  },
  Ripples: {
    program: `x = linspace(-2, 2, 240)
y = linspace(-1, 1, 120)[:, None]
height = cos(k * hypot(x - 0.5, y)) + cos(k * hypot(x + 0.5, y))`,
    inputs: '{"k": 14}',
  },
  Search: {
    program: "score, row = topk(db @ q, k=2)",
    inputs: '{"db": [[1, 0], [0, 1], [3, 4]], "q": [1, 2]}',
  },
  Gradient: {
    program: `x = linspace(-4, 4, 200)
slope = grad(sum(gelu(x)), x)`,
    inputs: "",
  },
  Training: {
    program: `x = linspace(-3, 3, 200)
waves = cos(x[:, None] * arange(40) / 4 + arange(40))
w = zeros(40)
for step in range(steps):
    loss = mean((waves @ w - abs(x)) ** 2)
    w -= rate * grad(loss, w)
    if step % 100 == 0:
        yield step, loss
fit = stack([waves @ w, abs(x)])`,
    inputs: '{"steps": 10000, "rate": 0.0002}',
  },
};
