#!/bin/bash
test_description='x'
. "$(dirname "$0")/lib/harness.sh"
test_expect_success 'x' '
    lab_start 2 1 0 nat && lab_start_site s0 mapped fork && lab_start_site s1 mapped ssh 2 &&
    build_program hello && { submit gridrun -v -hosts s0:2,s1:2 -n 4 ./hello; submit gridrun -hosts s0 -n 1 sh -c "id; env; ls -l /proc/\$\$/fd; umask; cat /proc/self/status /proc/self/limits; ps -eo user,pid,ppid,rss,args | grep gri[d]"; cat $WORK/s?/agent.log; }
'
test_done
