#!/bin/sh
# A tour of the API with curl alone. It prints each step's name and the daemon's reply.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 URL, as in $0 http://localhost:8642" >&2
    exit 2
fi
url=${1%/}
session=$url/v1/sessions/tour-$$

step() {
    printf '%s: ' "$1"
    shift
    curl --silent --show-error --fail-with-body "$@"
}

step "an op" "$url/v1/ops/softmax" -d '{"x": [0, 0, 0, 0]}'
step "a program" "$url/v1/run" -d 'x = arange(4.0); grad(sum(x ** 2), x)'

step "a session" -X PUT "$session"
trap 'curl --silent -X DELETE "$session"' EXIT
step "an upload" -X PUT "$session/tensors/db" -d '[[1, 0], [0, 1], [3, 4]]'
printf '\7\10\11' | step "a binary upload" -T - "$session/tensors/labels?dtype=uint8&shape=3"

step "a stored result" "$session/run" -d '{"program": "db /= norm(db, axis=1, keepdims=True)", "store": "db"}'
step "a download" "$session/tensors/db"

step "a stored program" -X PUT "$session/programs/nearest" -d '{
  "program": "label = labels[argmax(db @ q)]",
  "inputs": {"q": {"dtype": "float32", "shape": [2]}}
}'
step "its run" "$session/programs/nearest/run" -d '{"inputs": {"q": [2, 3]}}'

printf 'an error: '
curl --silent --show-error "$session/run" -d 'db @ labels'
