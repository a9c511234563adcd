#!/bin/bash
test_description='files and folders go to two sites and come back'
. "$(dirname "$0")/lib/harness.sh"

both() {
    gridrun -f "$TRASH/machines" -n 2 "$@"
}

north() {
    gridrun -hosts "$(contact north)" -n 1 "$@"
}

# describe FOLDER: each entry's name, type, mode and link, and each file's content.
describe() {
    (cd "$1" && find . -mindepth 1 -printf '%p %y %m %l\n' | sort &&
        find . -type f -print0 | sort -z | xargs -0 sha256sum)
}

# kill_holder_of FOLDER: the process of this script's that has a job's journal open below it.
kill_holder_of() {
    local pid
    for pid in $(list_descendants | cut -d ' ' -f 1); do
        [ -n "$(find "/proc/$pid/fd" -lname "$(realpath "$1")*/events" 2>/dev/null)" ] || continue
        kill -KILL "$pid" && wait_until is_gone "$pid"
        return
    done
    return 1
}

sites_are_tidy() {
    ! find north/work south/work -mindepth 1 | grep .
}

test_expect_success 'set up two sites and a folder' '
    make_identity && start_site north && start_site south &&
    machine_file 1 north south >machines &&
    mkdir -p tree/{empty,"a b"/deep} && echo text >"tree/a b/deep/$(printf "odd\n\377")" &&
    : >tree/nothing && head -c 3000000 /dev/urandom >tree/random && seq 500000 >tree/numbers &&
    printf "#!/bin/sh\necho ran\n" >tree/script && chmod 751 tree/script && chmod 400 tree/numbers &&
    ln -s ../../script "tree/a b/deep/link" && chmod 750 "tree/a b"
'

test_expect_success 'a folder goes and comes back with its modes, links and odd names' '
    both --in tree --out tree=back/%s sh -c tree/script >out 2>err &&
    test_lines out ran ran && test_must_be_empty err &&
    describe tree >expected &&
    describe back/north | diff expected - && describe back/south | diff expected - &&
    sites_are_tidy
'

test_expect_success 'a link that leads out of a folder brings its content' '
    mkdir linked && echo far >far && ln -s ../far linked/up && ln -s "$PWD/far" linked/absolute &&
    north --in linked sh -c "cat linked/up linked/absolute; find . -type l" >out &&
    test_lines out far far
'

test_expect_success 'inputs can be renamed, and are copies that the job may change' '
    echo one >one &&
    north --in one=sub/two --in "$PWD/one=put/" sh -c "echo more >>sub/two; cat sub/two put/one" \
        >out 2>err &&
    test_lines out one more one && test_lines one one
'

test_expect_success 'what the job changed and nobody fetched is kept, and gridrun says where' '
    folder=$(sed -n "s/.*site north: the job left files in \([^;]*\);.*/\1/p" err) &&
    test_lines "$folder/sub/two" one more && ! test -e "$folder/put" && rm -r "$folder"
'

test_expect_success 'an input that is missing is named before anything runs' '
    test_expect_code 125 both --in absent touch "$PWD/ran" 2>err &&
    test_grep "cannot read .*/absent: No such file" err && ! test -e ran
'

test_expect_success 'two different inputs for one name are refused' '
    test_expect_code 125 north --in one=x --in far=x true 2>err &&
    test_grep "two different inputs go to .*/x" err && rm -r north/work/*
'

test_expect_success 'many segments can name one input and one program' '
    north --in one ./tree/script : -n 1 --in one ./tree/script : -n 1 --in one cat one >out &&
    test_lines out ran ran one && sites_are_tidy
'

test_expect_success 'it is enough that one site writes an output; %j is the job' '
    both --report report --out result=result-%j sh -c "test \$PMI_RANK = 0 || echo 42 >result" &&
    test_lines "result-$(jq -r .job report)" 42
'

test_expect_success 'an output that no site wrote fails the job, and an old file is left alone' '
    echo old >typo &&
    test_expect_code 125 both --report report --out typo true 2>err &&
    test_grep "cannot bring back typo: the job wrote no" err &&
    test_json report ".reason == \"staging\"" && test_lines typo old
'

test_expect_success 'folders from several sites are merged into what is there' '
    mkdir merged && echo mine >merged/mine && echo old >merged/0 &&
    both --out merged sh -c "mkdir merged; echo \$PMI_RANK >merged/\$PMI_RANK; echo = >merged/same" &&
    cat merged/* >out && test_lines out mine 0 1 = && test "$(ls -A merged | wc -l)" = 4
'

test_expect_success 'different content for one name is an error, and both are kept' '
    test_expect_code 125 both --out clash sh -c "echo \$GRIDRUN_SITE >clash" 2>err &&
    test_grep "sent different content for .*/clash" err &&
    cat clash clash.from-* >out && test_lines out north south
'

test_expect_success 'outputs come back after a rank has failed' '
    test_expect_code 139 both --out log=log.%s \
        sh -c "echo so far >log; touch $PWD/\$GRIDRUN_SITE.wrote
            until test -e $PWD/north.wrote -a -e $PWD/south.wrote; do sleep 0.02; done
            test \$PMI_RANK = 0 && kill -SEGV \$\$; sleep 60" &&
    test_lines log.north "so far" && test_lines log.south "so far"
'

test_expect_success 'a failed stage-out is an error, keeps the data and says where' '
    test_expect_code 125 north --out result=blocked/result \
        sh -c "echo precious >result; touch $PWD/blocked" 2>err &&
    kept=$(sed -n "s/.*it is kept at the site, in \([^;]*\).*/\1/p" err) &&
    test_lines "$kept" precious && rm -r "${kept%/*}"
'

test_expect_success 'a place that cannot take an output is refused before the job runs' '
    for place in blocked/result blocked/deeper/%s; do
        test_expect_code 125 north --out "result=$place" touch "$PWD/ran" 2>err &&
            test_grep "output result cannot go to .* in .*/blocked: Not a directory; name another" err &&
            ! test -e ran || return
    done
'

test_expect_success 'a site keeps a file or a folder until it is on disk here' '
    bad_disk=$(compile_cached cc "$SOURCE_DIR/tests/programs/bad-disk.c") &&
    for output in d/result d; do
        test_expect_code 125 "$bad_disk" gridrun -hosts "$(contact north)" --out "$output=unsafe/$output" \
            sh -c "mkdir d; echo precious >d/result" 2>err &&
            test_grep "cannot force .*/unsafe/$output to disk: Input/output error" err &&
            job=$(sed -n "s/.*gridstat \([a-z0-9]*\).*/\1/p" err) &&
            gridfetch "$job" --to rescued && test_lines rescued/d/result precious &&
            rm -r north/work/* rescued || return
    done
'

test_expect_success 'so it does until a copy at the site is' '
    make_site frail && start_daemon "$PWD/frail/agent" "$bad_disk" gridagent --config "$PWD/frail/agent.conf" &&
    await_log frail/agent "listening on" &&
    test_expect_code 125 gridrun "+$(subjob "$(contact frail)" 1 touch "(arguments=result)
        (directory=\$(GRIDRUN_JOB_DIRECTORY)) (file_stage_out=(result $PWD/archived))")" 2>err &&
    test_grep "cannot force .*/archived to disk" err && test -e frail/work/*/result
'

test_expect_success 'a link in an output never leads out of its folder here' '
    echo secret >site-file && mkdir -p home/out/sub elsewhere && ln -s ../../elsewhere home/out/old &&
    north --out out=home/out sh -c "mkdir out; ln -s $PWD/site-file out/link" &&
    ! test -L home/out/link && test_lines home/out/link secret &&
    test_expect_code 125 north --out out=home/out sh -c "mkdir -p out/old; touch out/old/planted" &&
    rmdir elsewhere && test -e home/out/old.from-north/planted && sites_are_tidy
'

test_expect_success '3,000 small files with long names' '
    mkdir many && (cd many && for i in {1..3000}; do echo "$i" >"$(printf %0200d "$i")"; done) &&
    north --in many --out many=many-back true && diff -r many many-back && wait_until sites_are_tidy
'

# name_each COUNT: a job that stages that many files in and out, each by name.
name_each() {
    echo "&(executable=true)(directory=\$(GRIDRUN_JOB_DIRECTORY))"
    seq "$1" | awk '{ printf "(file_stage_in=($(HERE)/one %d))(file_stage_out=(%d $(HERE)/each/%d))\n", $1, $1, $1 }'
}

test_expect_success 'files can be named one by one, up to a limit that is met before anything is sent' '
    name_each 300 >each.rsl && gridrun -hosts "$(contact north)" each.rsl &&
    test "$(cat each/* | grep -c one)" = 300 && sites_are_tidy &&
    name_each 5001 >each.rsl && test_expect_code 125 gridrun -hosts "$(contact north)" each.rsl 2>err &&
    test_grep "limit of 10000 files.*name their folder" err
'

test_expect_success 'a given working directory keeps what it is sent' '
    mkdir given && north -wdir "$PWD/given" --in one --out made=fetched cp one made &&
    cmp one given/one && cmp one given/made && cmp one fetched
'

test_expect_success 'a local site leaves files that are in place alone' '
    stat -c "%i %y" one >before &&
    gridrun --local=2 -n 2 --in one --out made sh -c "cat one >made" &&
    stat -c "%i %y" one | cmp before - && cmp one made &&
    gridrun --local=2 -n 2 --in one=copy --out copy=copy.%s true &&
    cmp one copy.local0 && cmp one copy.local1
'

test_expect_success 'a dry run writes no input' '
    mkdir dry && north --dry-run -wdir "$PWD/dry" --in one true && rmdir dry
'

test_expect_success 'a detached job brings its files home' '
    job=$(both --detach --in one --out one=detached.%s true) && gridstat --wait "$job" &&
    cmp one detached.north && cmp one detached.south
'

test_expect_success 'so does a later coordinator, from a site whose manager is gone' '
    job=$(north --detach --out late sh -c "touch $PWD/began
        until test -e $PWD/go; do sleep 0.02; done; echo late >late") &&
    wait_until test -e began &&
    kill_holder_of "$XDG_STATE_HOME/gridrun/jobs/$job" && touch go &&
    folder=$(echo north/spool/accounts/*/jobs/"$job".0) &&
    wait_until grep -Eq "\"type\": ?\"done\"" "$folder/events" &&
    kill_holder_of "$folder" &&
    gridattach "$job" && test_lines late late && sites_are_tidy
'

# lose_coordinator LOSS [OPTION]: both sites append to "log". Once half is there the job's processes
# here are killed, the file loses that many bytes, and a new coordinator takes the job up.
lose_coordinator() {
    rm -f go log && echo before >log &&
        { gridrun "${@:2}" --stdin none -f machines "&(count=2)(executable=sh)(stdout=\$(HERE)/log)
            (arguments=-c 'echo \$GRIDRUN_JOB >$PWD/id; echo first; until test -e $PWD/go; do sleep 0.02; done
                echo second')" & } &&
        wait_until has_lines 3 log || return
    if [ $# = 2 ]; then wait $!; else kill -STOP $! && wait_until grep -q '^State:.T' "/proc/$!/status"; fi &&
        kill_holder_of "$XDG_STATE_HOME/gridrun/jobs/$(cat id)" || return
    [ $# = 2 ] || kill -KILL $!
    truncate -s "-$1" log && printf %b "${MEANWHILE:-}" >>log && touch go && gridstat --wait "$(cat id)"
}

test_expect_success 'a later coordinator appends only the output that a file lacks' '
    for loss in 0 3; do
        lose_coordinator $loss && test_lines log before first first second second &&
            lose_coordinator $loss --detach && test_lines log before first first second second || return
    done
'

test_expect_success 'and does not take what another has appended for half of its own' '
    MEANWHILE="mine\\n" lose_coordinator 6 && test_lines log before first first mine second second
'

test_done
