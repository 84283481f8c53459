#!/bin/sh
# Trains a two-layer network on the handwritten digits as one job, with curl alone.
# write_digits.py makes the folder, from E. Alpaydin and C. Kaynak's data.
set -eu

if [ $# -ne 2 ]; then
    echo "usage: $0 URL FOLDER, as in $0 http://localhost:8642 digits" >&2
    exit 2
fi
session=${1%/}/v1/sessions/digits-$$
folder=$2

# Prints the reply; after an error, to stderr.
call() {
    if reply=$(curl --silent --show-error --fail-with-body "$@"); then
        printf '%s\n' "$reply"
    else
        printf '%s\n' "$reply" >&2
        return 1
    fi
}

call -X PUT "$session" >/dev/null
trap 'call -X DELETE "$session" >/dev/null' EXIT
for name in train_images train_labels test_images test_labels; do
    call -T "$folder/$name.npy" "$session/tensors/$name" >/dev/null
done

call -X PUT "$session/jobs/train" -d '{
  "program": [
    "def logits(images):",
    "    hidden = relu(images / 16 @ net[0].weight + net[0].bias)",
    "    return hidden @ net[1].weight + net[1].bias",
    "",
    "for n, width in enumerate([64, 10]):",
    "    net[n].weight = random_normal([64, width], seed=n) * sqrt(2 / 64)",
    "    net[n].bias = zeros(width)",
    "",
    "for step in range(steps):",
    "    rows = random_integers([128], 0, len(train_labels), seed=step)",
    "    loss = mean(softmax_cross_entropy(logits(train_images[rows]), train_labels[rows]))",
    "    rate = 0.5 * (1 - step / steps)",
    "    for layer, (dw, db) in zip(net, [grad(loss, each.weight, each.bias) for each in net]):",
    "        layer.weight -= rate * dw",
    "        layer.bias -= rate * db",
    "    if step % 100 == 99:",
    "        yield step, loss",
    "",
    "accuracy = mean(argmax(logits(test_images), axis=1) == test_labels)"
  ],
  "inputs": {"steps": 1000},
  "store": "net.*"
}' >/dev/null

# No connection is open while it trains. Each look waits a second, or until the end.
while :; do
    job=$(call "$session/jobs/train?wait=1")
    echo "job: $job"
    case $job in *'"state":"done"'* | *'"state":"failed"'*) break ;; esac
done
result=$(call "$session/jobs/train/result")
echo "result: $result"
