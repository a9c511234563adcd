#!/bin/bash
test_description='the example runs as its comments say'
. "$(dirname "$0")/lib/harness.sh"

test_expect_success 'job.rsl runs on local sites, from another folder' '
    mkdir example && cp "$SOURCE_DIR/examples/job.rsl" example/ &&
    compile_mpi "$SOURCE_DIR/examples/pi.c" example/pi &&
    gridrun --local example/job.rsl >out &&
    test_grep "^pi is about 3\.141592653" out &&
    sed -n "s/^rank . of 5 is at site //p" out | uniq -c | awk "{ print \$1 }" >counts &&
    test "$(xargs <counts)" = "2 3"
'

test_done
