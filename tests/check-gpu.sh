#!/usr/bin/env bash
# scripts/check-gpu, with an emulated card in place of a real one.
# shellcheck source=tests/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

mkdir no-drivers
export OPCONFORM=$opconform OCL_ICD_VENDORS=$PWD/no-drivers
check_gpu() { "$source_dir/scripts/check-gpu" --out gpu --jobs 1 --precision fp32 "$@" >said; }

expect_exit 2 check_gpu opencl
grep -q '^opencl: SKIPPED' said
grep -q '^Nothing ran' said

# Without the probed profile, tf32 products would be findings.
check_gpu opencl emulated=tf32 --op MatMul --filter 'pytorch/*'
grep -q '^opencl: SKIPPED' said
grep -q '^emulated: no new findings' said
grep -q tf32 gpu/emulated.json

expect_exit 1 check_gpu faulty --option fault=last-element/Relu --op Relu --filter 'pytorch/*'
grep -q '^faulty: NEW FINDINGS' said

expect_exit 2 check_gpu ./missing.so
grep -q 'BROKEN' said
