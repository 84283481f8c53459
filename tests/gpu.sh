#!/usr/bin/env bash
# Runs everything that needs a GPU, and fails without one: tests/gpu.sh FOLDER [PATTERN]
#
# FOLDER holds bin/ and lib/ of a release build, or copies of them; shared libraries that the machine lacks may
# go in lib/, and cuDNN must be there or on the loader's path. PATTERN picks jobs by name. COMPUTE_SANITIZER names
# that tool, if it is not in a usual place.
set -euo pipefail

folder=$(readlink -f "${1:?usage: tests/gpu.sh FOLDER [PATTERN]}")
pattern=${2-}
tests=$(dirname "$(readlink -f "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

export TENSORD_REQUIRE_GPU=1 TENSORD_TEST_DEVICE=cuda:0 TENSORD_KERNEL_CACHE=$scratch/kernels
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder/lib
PATH=$folder/bin:$PATH:/usr/local/cuda/bin

# job NAME COMMAND...: runs it in the background, and shows its output only if it fails.
job() {
    local name=$1 began
    [[ $name =~ $pattern ]] || return 0
    shift
    # The driver refuses new contexts, as out of memory, when many processes have one.
    while (($(jobs -pr | wc -l) >= 6)); do wait -n; done
    began=$SECONDS
    {
        if timeout 600 "$@" &>"$scratch/$name.log"; then
            printf 'passed  %-24s %3d s\n' "$name" $((SECONDS - began))
        else
            printf 'FAILED  %-24s %3d s\n%s\n' "$name" $((SECONDS - began)) "$(tail -n 40 "$scratch/$name.log")"
            touch "$scratch/failed"
        fi
    } &
}

memcheck() {
    job "memcheck_$1" "${COMPUTE_SANITIZER:-compute-sanitizer}" --tool memcheck --error-exitcode 99 \
        --target-processes all "${@:2}"
}

for name in ops properties derivatives engine huge integer_products rewrites attention_rewrite places storage \
    placed_attention lengths {product,factorisation,fourier,row,scatter,conv,attention}_sweep; do
    job "$name" "test_$name" gpu
done
job cuda_device test_cuda_device
for name in flags sessions tensors calls errors limits concurrency interruptions tenants inference round_trips \
    explain warm_up overwrites appends lengths loops streams; do
    job "api_$name" "api_$name"
done
for name in ops graphs; do
    job "onnx_$name" env PYTHONPATH="$tests/support" python3 "$tests/onnx/test_$name.py" tensord
done

memcheck templates test_cuda_device 'every_template*'
memcheck attention test_attention_rewrite gpu
memcheck factorisations test_factorisation_sweep gpu
memcheck fourier test_fourier_sweep gpu 'long_primes*' # our own kernels
memcheck places test_places gpu
memcheck placed_attention test_placed_attention gpu
memcheck few_rows test_product_sweep gpu '*few_rows*'
memcheck engine test_engine gpu
memcheck overwrites api_overwrites 'a_change*'
memcheck appends api_appends 'each_form*'
memcheck lengths api_lengths 'readers_of_a_growing*'
memcheck masks api_calls 'masks*'
memcheck loops api_loops 'large_tensors*'
memcheck batches api_concurrency 'each_*'

wait
compgen -G "$scratch/*.log" >/dev/null && [[ ! -e $scratch/failed ]]
