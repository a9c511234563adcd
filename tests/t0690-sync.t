#!/bin/bash
test_description='--sync, patterns and --exclude: a job at two sites, as if in one folder'
. "$(dirname "$0")/lib/submit_host.sh"

# fresh NAME: work in a new folder.
fresh() {
    mkdir "$WORK/$1" && cd "$WORK/$1" && cp ../machines .
}

north() {
    gridrun -hosts "$(contact north)" -n 1 "$@"
}

make_files() {
    local name
    for name; do
        mkdir -p -- "$(dirname -- "$name")" && echo "$name" >"$name" || return
    done
}

# sent [OPTION...]: the files that a job finds, in ../out.
sent() {
    north "$@" find . ! -type d -printf '%P\n' | LC_ALL=C sort >../out
}

# here_are NAME...
here_are() {
    find . ! -type d ! -name machines -printf '%P\n' | LC_ALL=C sort >../out && test_lines ../out "$@"
}

# writes OPTION... -- FILE...: a job that writes these files.
writes() {
    local options=()
    while [ "$1" != -- ]; do
        options+=("$1") && shift
    done
    north "${options[@]}" sh -c 'for f; do mkdir -p "$(dirname "$f")"; echo new >"$f"; done' sh "${@:2}"
}

test_expect_success '--sync brings what the job made or changed, from every site, and nothing else' '
    start_sites && fresh basic && make_files in/a in/b gone && stat -c "%i %z" in/a >../before &&
    gridrun -f machines -n 2 --sync sh -c "cat in/a >from-\$GRIDRUN_SITE; rm gone
        test \$PMI_RANK = 0 || echo more >>in/b" 2>../err && test_must_be_empty ../err &&
    here_are from-north from-south gone in/a in/b && test_lines in/b in/b more &&
    stat -c "%i %z" in/a | test_cmp ../before - && test -z "$(find ../{north,south}/work -mindepth 1)"
'

test_expect_success 'it keeps what the user did meanwhile' '
    fresh meanwhile && make_files edited both removed &&
    detach --sync ../gated "echo job >both; echo job >new" &&
    echo mine | tee edited both >added && rm removed && touch ../go &&
    test_expect_code 125 gridstat --wait $job && test_lines both mine && test_lines edited mine &&
    test_lines both.from-north job && test_lines new job && test -e added -a ! -e removed
'

test_expect_success 'a second run sends only what changed' '
    fresh again && head -c 3M /dev/urandom >big && make_files small &&
    north --sync true && echo more >>small && north --sync --report ../report cmp small "$PWD/small" &&
    test_json ../report ".subjobs[0].staged_bytes | . > 0 and . < 1000"
'

test_expect_success '.git, __pycache__ and what .gridrunignore lists go neither way' '
    fresh ignore && make_files .git/config sub/__pycache__/m.pyc a.o keep.o build/x src/build &&
    printf "\357\273\277*.o\r\n!keep.o\r\nbuild/\r\n" >.gridrunignore &&
    sent --sync && test_lines ../out .gridrunignore keep.o machines src/build &&
    writes --sync -- .git/config b.o result 2>../err && test_grep "left files" ../err &&
    test_lines .git/config .git/config && test -e result -a ! -e b.o &&
    writes --sync --out build/y -- build/y && test -e build/y
'

test_expect_success 'a program in the folder finds what lies beside it, and one that is left out still runs' '
    mkdir "b\$(n)" && printf "#!/bin/sh\ncat \"\${0%%/*}/module\" || echo apart\n" | tee build/app >"b\$(n)/app" &&
    chmod +x b*/app && echo beside | tee build/module >"b\$(n)/module" && north --sync --dry-run "b\$(n)/app" &&
    north --sync "b\$(n)/app" >../out && test_lines ../out beside &&
    north --sync build/app >../out && test_lines ../out apart
'

test_expect_success 'Python leaves no cache at the site, unless told to' '
    north --sync printenv PYTHONDONTWRITEBYTECODE >../out && test_lines ../out 1 &&
    north --sync -x PYTHONDONTWRITEBYTECODE= printenv PYTHONDONTWRITEBYTECODE >../out && test_lines ../out ""
'

test_expect_success '.gridrunignore means what git takes it to mean' '
    fresh git && git init -q . &&
    make_files {,a/,a/b/,a/b/c/,doc/,x/doc/,x/a/b/}{f.log,f.c,F.C,.hid,top,b2,n1,n-,"sp ","#c","!b","st*r",é} &&
    compared=0 && while IFS= read -r rules; do
        tr "|" "\n" <<<"$rules" >.gridrunignore &&
        find . -name .git -prune -o -type f -printf "%P\0" | LC_ALL=C sort -z >../all &&
        { git -c core.excludesFile=.gridrunignore check-ignore -z --stdin <../all >../ignored || test $? = 1; } &&
        LC_ALL=C comm -z -23 ../all ../ignored | tr "\0" "\n" >../expected &&
        sent --sync </dev/null && test_cmp ../expected ../out && compared=$((compared + 1)) || { echo "$rules"; break; }
    done < <(printf "%s\n" "*.log|!a/f.log|/top|doc/" "a/b|x/*/f.c|.*|!.gridrunignore" \
        "**/b/f.c|a/**/top|doc/**|!doc/n1" "*|!*/|!*.c" "/*|!/a|/a/*|!/a/b" "a/|!a/f.c|top/|b*/" \
        "#c|\\!b|sp\\ |top   |st\\*r" "\\#c|sp | top|n[0-9]|f.[!c]*" "n[[:punct:]]|?2|[A-Z].?|é" \
        "**/doc/**/f.*|a/**/|x**|!/x" "a/***/b2|**|!**/|!/doc/**" "/|!|a//b|./top|x/doc/|n1\\" \
        "*.c|!f.c|f.c|/*/top|*/*/b2|**/.hid" | tee ../cases) && test $compared = $(wc -l <../cases)
'

test_expect_success 'a home, or a huge folder, is refused with its size and what to do' '
    cd "$WORK" && test_expect_code 125 north --sync touch "$WORK/ran" 2>err &&
    test_grep "with .*B in [0-9]+ files, which is all of your home; run the job from a folder" err &&
    fresh huge && mkdir old && truncate -s 11G old/dump &&
    test_expect_code 125 north --sync touch "$WORK/ran" 2>../err && test ! -e ../ran &&
    test_grep "11.* GiB .* such as \"old\", in .gridrunignore" ../err &&
    north --sync --exclude old true && gridrun --local=2 -n 2 --sync touch made && test -e made
'

test_expect_success 'with -wdir, what earlier jobs left there does not come home' '
    fresh kept && make_files a ../wdir/stale && writes --sync -wdir "$WORK/wdir" -- b && here_are a b
'

test_expect_success '--in takes patterns' '
    fresh in && make_files a.py b.py .h.py c.txt d/e.py d/f/g.py d/f/h.c .v/i.py n1 n22 &&
    sent --in "*.py" && test_lines ../out a.py b.py &&
    sent --in "**/*.py" && test_lines ../out a.py b.py d/e.py d/f/g.py &&
    sent --in "n?" --in "[c-d].txt" --in "d/[f]" && test_lines ../out c.txt d/f/g.py d/f/h.c n1 &&
    sent --in "d/*/*.c=src" --in "$PWD/d/*.py" && test_lines ../out e.py src/f/h.c &&
    ln -s d/f/h.c link.dat && north --in "*.dat" cat link.dat
'

test_expect_success 'one that matches nothing, or that the shell expanded, is refused' '
    test_expect_code 125 north --dry-run --in "*.none" true 2>../err && test_grep "matches \*.none" ../err &&
    test_expect_code 125 north --in *.py true 2>../err && test_grep "put that in quotes" ../err &&
    test_expect_code 125 north --out "*/../x" true 2>../err && test_grep "leads out" ../err
'

test_expect_success '--out takes patterns, and the site keeps the rest' '
    fresh 100%s && writes --out "*.log" --out "r/**/*.h5" -- a.log b.txt s/c.log r/1/d.h5 r/2/e 2>../err &&
    here_are a.log r/1/d.h5 && test ! -e s -a ! -e r/2 && left=$(sed "s/.* in \([^;]*\);.*/\1/" ../err) &&
    (cd "$left" && find . -type f | sort) >../out && test_lines ../out ./b.txt ./r/2/e ./s/c.log
'

test_expect_success 'so does gridfetch, and gridclean knows what it brought' '
    job=$(basename "$left" .0) && gridfetch $job "**/*.log" "b.???" && here_are a.log b.txt r/1/d.h5 s/c.log &&
    test_expect_code 125 gridfetch $job "*.none" && test_expect_code 125 gridclean $job &&
    gridfetch $job "r/*" && gridclean $job
'

test_expect_success 'an --out pattern brings no unchanged input, and must match at some site' '
    fresh patterns && make_files old.log && gridrun -f machines -n 2 --in old.log --out "*.log=logs/%s" \
        sh -c "echo \$PMI_RANK >new.log" && here_are logs/north/new.log logs/south/new.log old.log &&
    north --in "*.log" --out "*.log" true &&
    test_expect_code 125 north --out "*.none" true 2>../err && test_grep "back \*.none: the job wrote no" ../err
'

test_expect_success 'a file that has the very name wins' '
    fresh very && make_files "a[1]" a1 && sent --in "a[1]" && test_lines ../out "a[1]" && rm a* &&
    writes --out "a[1]" --out "w*" --out "c[1]=d" -- "a[1]" a1 "w*" wx "c[1]" && here_are "a[1]" d "w*"
'

test_expect_success 'any name can be staged' '
    fresh names && for name in "a=b" "%s" "-n" "\$(HOME)" "q?\"" "b\\" " x " $(printf "\377") "$(printf "l\nf\rx")"; do
        echo old >"./$name" && north --in "./$name=./" --out "./$name=./" sh -c "echo new >>\"./\$1\"" sh "$name" </dev/null &&
        test_lines "./$name" old new && echo "$name" >>../done || break
    done && test_grep "^f" ../done && north --sync sh -c "for f in ./*; do echo last >>\"\$f\"; done" &&
    test "$(cat ./* | grep -c last)" = 10
'

test_expect_success '--exclude holds for every folder, in and out' '
    fresh exclude && make_files case/{a,a.bak,big/x,sub/big/y,sub/z} &&
    sent --in case --exclude "*.bak" --exclude case/big --exclude sub/z && test_lines ../out case/a case/sub/big/y &&
    writes --out r --exclude "*.tmp" -- r/a r/b.tmp && ls r >../out && test_lines ../out a
'

test_expect_success 'a link that loops is left out, with one note' '
    fresh loop && make_files data/basis/a data/beside && ln -s .. data/basis/up && ln -s "$PWD/data/basis/self" data/basis/self &&
    gridrun -f machines -n 2 --in data/basis find . ! -type d >../out 2>../err &&
    test_lines ../out ./data/basis/a ./data/basis/a && test $(wc -l <../err) = 1 &&
    test_grep "link .*/self leads in a loop, and is left out; likewise for 1 more" ../err
'

test_expect_success 'all of it can be written as RSL, and outlasts the coordinator' '
    fresh rsl && make_files a.in && options=(--sync --in "*.in=in" --out "*.\$x=%s" --exclude "*.tmp") &&
    north "${options[@]}" -dumprsl true >../job.rsl && gridrun -dumprsl ../job.rsl | test_cmp ../job.rsl - &&
    echo "*.o" >.gridrunignore && detach "${options[@]}" ../gated "touch r.\\\$x b.tmp c.o" && crash &&
    rm .gridrunignore && touch ../go && gridstat --wait $job && here_are a.in north/r.\$x r.\$x south/r.\$x
'

test_expect_success "the first segment's files and --setup serve segments that have none" '
    fresh segments && make_files a b && show="echo \$GRIDRUN_SITE \$WORD \$(ls); touch r\$PMI_RANK" &&
    first=(-hosts "$(contact north)" -n 1 --in a --out "r*" --setup "export WORD=w" sh -c "$show") &&
    gridrun "${first[@]}" : -hosts "$(contact south)" -n 1 sh -c "$show" | sort >../out &&
    test_lines ../out "north w a" "south w a" && here_are a b r0 r1 &&
    gridrun "${first[@]}" : -hosts "$(contact south)" --in b -n 1 sh -c "$show" | grep -x "south w b" &&
    gridrun "${first[@]}" : -hosts "$(contact south)" --no-inherit -n 1 sh -c "$show" | grep -x south
'

test_expect_success 'tuning variables that stay here get one note' '(
    export OMP_NUM_THREADS=2 MKL_NUM_THREADS=1 &&
    gridrun -f machines -n 2 true 2>../err && test $(wc -l <../err) = 1 &&
    test_grep "[A-Z]*_NUM_THREADS,[A-Z]*_NUM_THREADS are set here, and not sent" ../err &&
    { north -x MKL_NUM_THREADS --cpus-per-rank 1 true && north -genvall true && north -genvnone true &&
        north -q true && gridrun --local -n 1 true; } 2>../err && test_must_be_empty ../err
)'

test_done
