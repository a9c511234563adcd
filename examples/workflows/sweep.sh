#!/bin/sh
# A workflow in plain shell: one detached job for each size, whose results come home to sums/.
#
#   sweep.sh north.example.org 10 100 1000
set -eu

host=$1
shift
jobs=

# Whatever ends this script early ends its jobs too. One that has ended is no error.
# shellcheck disable=SC2086
trap '[ -z "$jobs" ] || gridcancel $jobs' EXIT
trap 'exit 130' INT TERM

for size; do
    jobs="$jobs $(gridrun --detach --name "sum-$size" -hosts "$host" -n 1 \
        --out "sum.txt=sums/$size.txt" \
        bash -ec 'seq "$0" >numbers; awk "{ sum += \$1 } END { print sum }" numbers >sum.txt; rm numbers' "$size")"
done

# It exits as the first job that failed did, and says why.
# shellcheck disable=SC2086
gridstat --wait $jobs
cat sums/*.txt
