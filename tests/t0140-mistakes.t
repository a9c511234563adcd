#!/bin/bash
test_description='a slip on the command line is answered with what to type instead'
. "$(dirname "$0")/lib/harness.sh"

# is_told PATTERN GRIDRUN-ARGUMENT...: in one line, and nothing has run.
is_told() {
    test_expect_code 125 gridrun "${@:2}" 2>err && test_grep -e "$1" err &&
        test "$(wc -l <err)" = 1 && ! test -e ran
}

test_expect_success 'a job file under a slightly different name is found' '
    mkdir jobs && echo "&(executable=touch)(arguments=$PWD/ran)" | tee ocean.rsl jobs/air.rsl >plain &&
    is_told "did you mean ocean.rsl\?" ocean.rls &&
    is_told "did you mean ocean.rsl\?" ocaen.rsl &&
    is_told "did you mean ocean.rsl\?" ocean &&
    is_told "did you mean jobs/air.rsl\?" jobs/air &&
    is_told "No such file.*; check the job file.s path" nothing-like-it.rsl
'

test_expect_success 'ranks that would lose their variables get a note' '
    gridrun --local -n 2 env -i /bin/true 2>err && test_grep "each rank .* would run alone" err &&
    gridrun --local -n 2 env -u A /bin/true 2>err && test_must_be_empty err
'

test_expect_success 'a job file without an ending is recognised' '
    is_told "write -globusrsl plain" plain && is_told "write -globusrsl ./plain" ./plain
'

test_expect_success 'a count, a variable or a whole command is no program' '
    is_told "write -n 4" 4 touch ran && is_told "put a space before" -np4 touch ran &&
    is_told "put -genv before" A=1 touch ran && is_told "put sh -c before" -n 1 "touch ran"
'

test_expect_success 'a program that the job may yet find is not refused for its name' '
    mkdir bin && cp /bin/true bin/ocean &&
    gridrun --setup "PATH=$PWD/bin" ocean && gridrun -genv PATH "$PWD/bin" ocean && gridrun -wdir bin ocean &&
    test_expect_code 127 gridrun -n 1 ocean
'

test_expect_success 'a machine file or an input under a slightly different name is found' '
    echo north >machines.txt && is_told "did you mean machines.txt\?" -f machine.txt touch ran &&
    is_told "did you mean .*/machines.txt\?" --in machine.txt touch ran
'

test_expect_success 'a mistaken pattern is refused before the job runs' '
    is_told "write NAME=log.%s" --out log.%s touch ran &&
    is_told "nothing in .* matches" --in "*.none" touch ran
'

test_expect_success 'so is a file for output that cannot be written' '
    is_told "--output: cannot write in absent: .*; name another place" --output absent/x touch ran &&
    is_told "--error: jobs is a folder; name a file" --error jobs touch ran
'

test_expect_success 'a stream is no file to stage, in either direction' '
    mkfifo pipe && is_told "pipe; name a file" --out result=pipe touch ran &&
    is_told "save a stream in a file first" --in <(echo text)=input touch ran
'

test_expect_success 'a tilde that the shell has left is the home folder, and never a folder called ~' '
    mkdir here && echo text >input &&
    (cd here && gridrun --in=~/input=~/copy --out "input=~/back-%s" --in=~/input true &&
        gridrun -wdir=~/bin pwd >../out) &&
    cmp input copy && cmp input back-local0 && test_lines out "$PWD/bin" && test "$(ls here)" = input
'

test_done
