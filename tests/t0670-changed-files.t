#!/bin/bash
test_description='what the job left alone is no result, and what changed here is never replaced'
. "$(dirname "$0")/lib/harness.sh"

both() {
    gridrun -f "$TRASH/machines" -n 2 "$@"
}

north() {
    gridrun -hosts "$(contact north)" -n 1 "$@"
}

# enter NAME: a new folder to submit from, and sites with no job folders.
enter() {
    rm -rf "$TRASH"/{north,south}/work/* "$TRASH"/{began,go} && mkdir "$TRASH/$1" && cd "$TRASH/$1" || return
}

sites_are_tidy() {
    ! find "$TRASH"/{north,south}/work -mindepth 1 | grep .
}

# What a rank runs to wait for the test.
PAUSE="touch $TRASH/began; until test -e $TRASH/go; do sleep 0.02; done"

# meanwhile SHELL-TEXT COMMAND...: run the text here while the command's ranks are in $PAUSE.
meanwhile() {
    local job
    rm -f "$TRASH"/{began,go}
    background "${@:2}" 2>"$TRASH/err" && job=$! &&
        wait_until test -e "$TRASH/began" && eval "$1" && touch "$TRASH/go" && wait "$job"
}

test_expect_success 'set up two sites' '
    make_identity && start_site north && start_site south && machine_file 1 north south >machines
'

test_expect_success 'an input that is edited or removed during the run stays so' '
    enter edit && echo first >deck && echo first >gone &&
    meanwhile "echo edited >deck; rm gone" both --in deck --in gone --out . sh -c "$PAUSE; echo 42 >result" &&
    test_lines deck edited && test_lines result 42 && test "$(ls -A | xargs)" = "deck result" &&
    test_must_be_empty ../err && sites_are_tidy
'

test_expect_success 'so it does when the whole folder goes and comes back' '
    enter whole && mkdir -p sub/empty old && echo first >sub/deck && echo first >old/file &&
    ln -s sub/deck link && stat -c "%i %y" link >../before &&
    meanwhile "echo edited >sub/deck; rm -r old" both --in . --out . sh -c "$PAUSE; mkdir made" &&
    test_lines sub/deck edited && test "$(ls -A | xargs)" = "link made sub" &&
    stat -c "%i %y" link | cmp ../before - && sites_are_tidy
'

test_expect_success 'a checkpoint that either of two sites updates comes home' '
    enter checkpoint && echo 0 >ck &&
    for rank in 0 1; do
        both --in ck --out ck sh -c "test \$PMI_RANK != $rank || echo rank$rank >>ck" || return
    done &&
    test_lines ck 0 rank0 rank1 && test "$(ls -A)" = ck && sites_are_tidy
'

test_expect_success 'one that none updates is no error, and is not written' '
    stat -c "%i %y" ck >../before && both --in ck --out ck true && stat -c "%i %y" ck | cmp ../before -
'

test_expect_success 'an input that is named with another place is copied there, but an update wins' '
    enter copy && mkdir case && echo 0 >case/ck && echo mesh >case/mesh &&
    for rank in 0 1; do
        both --in case --out case=run$rank sh -c "test \$PMI_RANK != $rank || echo new >case/ck" &&
            test_lines run$rank/ck new && test "$(ls -A run$rank | xargs)" = "ck mesh" &&
            both --in case --out case/ck=ck$rank sh -c "test \$PMI_RANK != $rank || echo new >case/ck" &&
            test_lines ck$rank new || return
    done
'

test_expect_success 'an input that merely lies in an output folder is left out' '
    both --in case --out .=results touch made && test "$(ls -A results)" = made
'

test_expect_success 'an input that is moved, or copied with its times, is a result' '
    enter moved && mkdir -p in/0.orig && echo a >in/a && echo b >in/b && echo c >in/0.orig/c &&
    north --in in --out in sh -c "cd in; cp -p a copy; cp -p a b; mv 0.orig 0; ln copy hard" &&
    cat in/{copy,b,0/c,hard} >../all && test_lines ../all a a c a && sites_are_tidy
'

test_expect_success 'and if nobody fetches it, it is kept' '
    north --in in mv in/a in/renamed 2>../err && test_grep "left files in" ../err &&
    test_lines "$TRASH"/north/work/*/in/renamed a
'

test_expect_success 'links that an input was read through stay links' '
    enter linked && mkdir d meshes && echo mesh >meshes/m && echo far >far &&
    ln -s ../meshes d/mesh && ln -s ../far d/far &&
    north --in d --out d sh -c "cat d/mesh/m d/far >d/result" &&
    test_lines d/result mesh far && test -L d/mesh && test -L d/far && sites_are_tidy
'

test_expect_success 'what the job writes behind such a link is kept beside it' '
    test_expect_code 125 north --in d --out d sh -c "echo 1 >d/mesh/new; echo 2 >d/result" 2>../err &&
    test_grep "d/mesh is a link, so the folder that north sent is kept as mesh.from-north" ../err &&
    test_lines d/mesh.from-north/new 1 && test_lines d/result 2 && test "$(ls meshes)" = m
'

test_expect_success 'if both ends changed a file, both are kept and the user is told' '
    enter clash && echo first >ck &&
    test_expect_code 125 meanwhile "echo mine >ck" north -q --in ck --out . sh -c "$PAUSE; echo job >ck; touch rest" &&
    test_lines ck mine && test_lines ck.from-north job && test -e rest &&
    test_grep "/ck has changed since the job began .* kept as ck.from-north" ../err
'

test_expect_success 'so it is for a file that was made, or moved in with an old time' '
    enter made && echo mine >../old && touch -d 2001-01-01 ../old &&
    test_expect_code 125 meanwhile "echo mine >a; mv ../old b" north --out a --out b sh -c "$PAUSE; echo job | tee a >b" &&
    cat a b a.from-north b.from-north >../all && test_lines ../all mine mine job job && test_lines b mine
'

test_expect_success 'the same content at both ends is no conflict' '
    meanwhile "echo same >a" north --out a sh -c "$PAUSE; echo same >a" && ! test -e a.from-north-2
'

test_expect_success 'a file that was written just before the job is replaced, every time' '
    enter loop && for i in {1..20}; do
        echo old >r && north --out r sh -c "echo $i >r" && test_lines r $i || return
    done
'

test_expect_success 'that holds where the clock of the files is not that of gridrun' '
    for skew in -90 +90; do
        skewed=(env NO_FAKE_STAT=1 DONT_FAKE_MONOTONIC=1 ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0
            faketime -f $skew gridrun -hosts "$(contact north)" -n 1 --out r) &&
            echo old >r && "${skewed[@]}" sh -c "echo new >r" && test_lines r new &&
            test_expect_code 125 meanwhile "sleep 0.3; echo mine >r" "${skewed[@]}" sh -c "$PAUSE; echo job >r" &&
            test_lines r mine || return
    done
'

test_expect_success 'gridfetch replaces its own earlier copies, and nothing that was edited' '
    enter fetch && echo first >deck && echo first >same &&
    job=$(north --detach --in deck --in same --out log sh -c "echo 1 | tee log >notes; $PAUSE") &&
    wait_until test -e ../began && there=$(echo "$TRASH"/north/work/*) &&
    echo edited >deck && gridfetch $job && test_lines deck edited && test_lines log 1 &&
    echo 2 | tee -a $there/log >>$there/notes && echo mine >notes &&
    test_expect_code 125 gridfetch $job 2>../err && test_grep "/notes has changed since" ../err &&
    test_lines log 1 2 && test_lines notes mine && test_lines notes.from-north 1 2
'

test_expect_success 'so does --out, after gridfetch' '
    echo 3 >>$there/log && touch ../go && gridstat --wait $job && test_lines log 1 2 3
'

test_expect_success 'gridfetch does not write an input over its own original' '
    enter original && echo first >deck && stat -c "%i %y" deck >../before &&
    job=$(north --detach --in deck sh -c "$PAUSE") && wait_until test -e ../began &&
    gridfetch $job && touch ../go && gridstat --wait $job && stat -c "%i %y" deck | cmp ../before -
'

test_expect_success 'a gridfetch that goes on sees that an input has changed since it was cut short' '
    enter resumed && echo first >a && job=$(north --detach --in a sh -c "head -c 2000000 /dev/zero >z; $PAUSE") &&
    wait_until test -e ../began && (trap "" XFSZ && ulimit -f 1000 && test_expect_code 125 gridfetch $job) &&
    echo job | tee "$TRASH"/north/work/*/a && echo mine >a && test_expect_code 125 gridfetch $job &&
    touch ../go && gridstat --wait $job && test_lines a mine && test_lines a.from-north job
'

test_expect_success 'a site that works in the submit folder leaves the inputs there as they are' '
    enter shared && mkdir d && echo far >far && echo first | tee d/deck >d/ck && ln -s ../far d/far &&
    stat -c "%i %y %F" far d/{deck,far} >../before &&
    north -wdir "$PWD" --in d --out d sh -c "cat d/far >>d/ck" : \
        -hosts "$(contact north)" -n 1 -wdir "$PWD" --in d --out d true &&
    stat -c "%i %y %F" far d/{deck,far} | cmp ../before - && test_lines d/ck first far
'

test_expect_success 'so the update from another site is no conflict' '
    north -wdir "$PWD" --in d --out d true : -hosts "$(contact south)" -n 1 --in d --out d sh -c "echo south >d/ck" &&
    test_lines d/ck south && test "$(ls -A d | xargs)" = "ck deck far"
'

test_expect_success 'an input that the site had already is no result, and gets a new mode' '
    enter again && mkdir ../fixed && echo first | tee deck >tool && north -wdir "$TRASH/fixed" --in . true &&
    touch -d 2001-01-01 ../fixed/deck && chmod +x tool &&
    meanwhile "echo edited >deck" north -wdir "$TRASH/fixed" --in . --out . sh -c "$PAUSE; test -x tool" &&
    test_lines deck edited
'

test_expect_success 'a copy at the site leaves out what the job did not change' '
    enter site && mkdir store && echo first | tee store/deck >store/ck &&
    meanwhile "echo edited >store/deck" gridrun "+$(subjob "$(contact north)" 1 sh "(arguments=-c \"$PAUSE; echo job >d/ck\")
        (directory=\$(GRIDRUN_JOB_DIRECTORY)) (file_stage_in=($PWD/store d)) (file_stage_out=(d $PWD/store))")" &&
    test_lines store/deck edited && test_lines store/ck job && sites_are_tidy
'

test_expect_success 'what an earlier job left in a -wdir folder replaces only older files' '
    enter reused && mkdir "$TRASH/kept" && echo first >deck && echo old >result && touch -d "1 hour ago" result &&
    north -wdir "$TRASH/kept" --in deck sh -c "echo new | tee result >extra" && echo edited >deck &&
    north -wdir "$TRASH/kept" --out . touch made &&
    cat deck result extra made >../all && test_lines ../all edited new new && test "$(ls | wc -l)" = 4
'

test_expect_success 'and gives way to what another site has just written' '
    mkdir "$TRASH/kept2" && for rank in 0 1 0 1; do
        update="test \$PMI_RANK != $rank || echo $((++round)) >ck" &&
            north -wdir "$TRASH/kept" --out ck sh -c "$update" \
                : -hosts "$(contact south)" -n 1 -wdir "$TRASH/kept2" --out ck sh -c "$update" &&
            test_lines ck $round || return
    done
'

test_expect_success 'files that came into an output folder with a move or a link are kept' '
    enter swapped && mkdir -p good a b res/sub && echo good | tee good/r >b/r && ln -s a latest &&
    test_expect_code 125 meanwhile "rmdir res/sub; mv good res/sub; ln -sfn b latest" \
        north --out res --out d=latest sh -c "$PAUSE; mkdir -p res/sub d; echo job | tee res/sub/r >d/r" &&
    cat res/sub/r b/r >../all && test_lines ../all good good && test_lines res/sub/r.from-north job
'

test_expect_success 'a name that starts as ours do comes home' '
    enter names && north --out d sh -c "mkdir d; echo notes >d/.gridrun-notes" &&
    test_lines d/.gridrun-notes notes && sites_are_tidy
'

test_expect_success 'what could not be sent is not removed' '
    north --out d sh -c "mkdir d; echo 1 >d/.gridrun-0123456789abcdef; ln -s /absent d/link; touch d/sent" 2>../err &&
    test_grep "left files in" ../err && test -e d/sent &&
    test "$(ls -A "$TRASH"/north/work/*/d | xargs)" = ".gridrun-0123456789abcdef link"
'

test_expect_success 'a site whose own result is missing is named' '
    enter missing && both --out r=r.%s sh -c "test \$PMI_RANK = 0 || touch r" 2>../err &&
    test_grep "site north wrote no r, so .*/r.north has not come" ../err && test -e r.south
'

test_expect_success 'a file with = in its name can be sent, also as advised' '
    enter equals && echo whole >a=b && north --in a=b cat a=b >../out && test_lines ../out whole &&
    echo part >a && north --in a=b cat b >../out && test_lines ../out part &&
    test_expect_code 1 north cat a=b 2>../err &&
    north $(sed -n "s/.*reads it, add //p" ../err) --out c=d=./ cp a=b c=d && test_lines c=d whole
'

test_done
