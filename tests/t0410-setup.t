#!/bin/bash
test_description='ranks start as the setup leaves its shell: limits, umask and folder'
. "$(dirname "$0")/lib/harness.sh"

test_expect_success 'a site starts' '
    make_identity && start_site north && build_program big-stack && build_program hello &&
    at_north() { gridrun --timeout 60 -hosts "$(contact north)" "$@"; }
'

test_expect_success 'a program gets the stack that the setup allows' '
    test_expect_code 139 at_north --setup "ulimit -c 0; ulimit -s 8192" -n 1 ./big-stack &&
    at_north --setup "ulimit -s unlimited" -n 2 ./big-stack
'

test_expect_success 'soft and hard limits and the umask are those of each segment' '
    show="echo \$(ulimit -Sc) \$(ulimit -Hc) \$(ulimit -n) \$(umask)" &&
    gridrun -l -n 1 --setup "ulimit -c 8; ulimit -Sc 4; ulimit -n 100; umask 027" bash -c "$show" : \
        -n 1 --setup "ulimit -c 16; ulimit -n 200; umask 077" bash -c "$show" >out &&
    test_lines out "[0] 4 8 100 0027" "[1] 16 16 200 0077"
'

test_expect_success 'a low limit on descriptors binds the ranks, and not their helper' '
    gridrun -n 20 --setup "ulimit -n 32" sh -c "ulimit -n" >out &&
    test "$(grep -cx 32 out)" = 20
'

test_expect_success 'ranks start in the folder of the setup, and a staged program is found' '
    mkdir "else where" && echo data >input &&
    at_north --setup "cd \"$PWD/else where\"" -n 2 ./hello >out && test_grep "rank 1 of 2" out &&
    at_north --in input --setup "cp input \"$PWD/else where\" && cd \"$PWD/else where\"" \
        -n 1 sh -c "pwd -P; cat input" >out &&
    test_lines out "$PWD/else where" data
'

test_expect_success 'a relative program is sought in the working directory, and then in that folder' '
    mkdir run && printf "#!/bin/sh\necho \$0\n" >first && chmod +x first &&
    cp first run/first && cp first run/second &&
    at_north -wdir "$PWD" -nostage --setup "cd run" -n 1 ./first >out &&
    test_grep "^$PWD/(\./)?first" out &&
    at_north -wdir "$PWD" -nostage --setup "cd run" -n 1 ./second >out &&
    test_grep "^$PWD/run/(\./)?second" out
'

test_expect_success 'outputs are named from the working directory' '
    at_north --setup "mkdir sub && cd sub" --out sub/result=got -n 1 sh -c "echo new >result" 2>err &&
    test_lines got new && test_must_be_empty err
'

test_expect_success 'an output that is written in the folder of the setup instead is pointed out' '
    echo old >state &&
    test_might_fail at_north --in state --out state --setup "cd $PWD/run" -n 1 \
        sh -c "echo new >state" 2>err &&
    test_grep "$PWD/run/state was not fetched" err && test_lines run/state new
'

test_expect_success 'a login profile that changes folder moves neither the setup nor the ranks' '
    echo "cd /" >.bash_profile && test_when_finished "rm .bash_profile" &&
    gridrun --setup "test -e input" -n 1 pwd >out && test_lines out "$PWD"
'

test_expect_success 'a program that cannot be started after a setup is reported' '
    printf "#!%s\n" "$PWD/run" >bad && chmod +x bad &&
    test_expect_code 126 gridrun --setup true -n 1 ./bad 2>err &&
    test_grep "cannot start rank 0.*Permission denied" err && no_process_left
'

test_done
