#!/bin/bash
test_description='the staging attributes of RSL, with paths and with URLs'
. "$(dirname "$0")/lib/harness.sh"

# run SCRIPT RSL [COUNT]: a shell at north, in the folder "site".
run() {
    subjob "$(contact north)" "${3:-1}" /bin/sh \
        "(directory=$TRASH/site) (arguments=-c \"$1\") $2" | sed '1s/^/+/' >job.rsl &&
        gridrun job.rsl
}

# serve NAME ARGUMENT...: start a server for the folder "www", and print its URL.
serve() {
    start_daemon "$TRASH/$1" env -C www "$server" "${@:2}" && await_log "$TRASH/$1" 'listening on' &&
        sed -n 's/listening on //p' "$1.log" >"$1.url"
}

# fetch URL: as the file "got".
fetch() {
    rm -f site/got && run true "(file_stage_in=(\"$1\" got))"
}

test_expect_success 'set up a site and servers' '
    make_identity && start_site north && mkdir site www &&
    gridadmin ca stranger-ca --subject /CN=Stranger && make_site elsewhere example.invalid &&
    gridadmin site stranger --ca stranger-ca --name stranger --host 127.0.0.1 --personal &&
    server=$(compile_cached cc "$SOURCE_DIR/tests/programs/file-server.c" -lssl -lcrypto) &&
    serve http http && serve ftp ftp &&
    for host in north stranger elsewhere; do
        serve "https-$host" https "$PWD/$host"/host{cert,key}.pem "$X509_CERT_DIR" || return
    done &&
    http=$(cat http.url) ftp=$(cat ftp.url) https=$(cat https-north.url) &&
    head -c 2000000 /dev/urandom >www/data && echo here >here
'

test_expect_success 'stdin comes from the submit host, the site or a URL, to the first rank' '
    echo there >site/there && echo web >www/web &&
    run "wc -c" "(stdin=\$(HERE)/here)" 2 >out </dev/zero && test_lines out 5 0 &&
    run cat "(stdin=there)" >out && test_lines out there &&
    run cat "(stdin=\"$http/web\")" >out && test_lines out web
'

test_expect_success 'a site lets go of a job that ends with stdin still on its way' '
    for round in $(seq 15); do
        run true "" </dev/zero || return
    done && no_process_left
'

test_expect_success 'a stdin that the site lacks is named before the barrier' '
    test_expect_code 125 run "touch ran" "(stdin=absent)" 2>err &&
    test_grep "stdin from .*/site/absent: No such file" err && ! test -e site/ran
'

test_expect_success 'stdout and stderr are appended to files here and there, and stored at URLs' '
    echo before | tee log >site/log &&
    run "echo out; echo err >&2" "(stdout=(\$(HERE)/log) (log) (\"$http/log\"))
        (stderr=(\$(GLOBUSRUN_GASS_URL)/dev/stdout) (\"$http/log\"))" 2 >out 2>err &&
    test_lines log before out out && test_lines site/log before out out &&
    test_lines www/log out out err err && test_lines out err err && test_must_be_empty err
'

test_expect_success 'streams that GRAM would have cached come to the terminal' '
    run "echo out; echo err >&2" "(stdout=\$(GLOBUS_CACHED_STDOUT)) (stderr=\$(GLOBUS_CACHED_STDERR))" >out 2>err &&
    test_lines out out && test_lines err err
'

test_expect_success 'files for streams get whole lines, and an unfinished last one' '
    rm log site/log && run "seq 200000" "(stdout=(\$(HERE)/log) (log))" 3 &&
    seq 200000 | sed "p;p" | sort >expected && sort log | cmp expected - && cmp log site/log &&
    run "printf end" "(stdout=\$(HERE)/end)" && printf end | cmp - end
'

test_expect_success 'a stream that cannot be written stops the job before it runs' '
    test_expect_code 125 run "touch ran" "(stdout=no/such/file)" 2>err && test_grep no/such/file err &&
    test_expect_code 125 run "touch ran" "(stdout=\$(HERE)/no/file)" 2>err && test_grep no/file err &&
    ! test -e site/ran
'

test_expect_success 'a scratch directory takes inputs, gives outputs, and is removed' '
    mkdir scratch && s="\$(SCRATCH_DIRECTORY)" &&
    echo "+$(subjob "$(contact north)" 1 /bin/sh "(scratch_dir=$PWD/scratch) (directory=$s)
        (arguments=-c \"cat a b c >all\")
        (file_stage_in=(\$(HERE)/here a) ($PWD/site/there $s/b))
        (file_stage_in_shared=(\$(HERE)/here c))
        (file_stage_out=($s/all \$(HERE)/all) (all $PWD/site/all))")" >job.rsl &&
    gridrun job.rsl && test_lines all here there here && cmp all site/all && rmdir scratch
'

test_expect_success 'file_clean_up removes files after they were staged out, but never the directory' '
    run "echo x >x; mkdir -p d/e" "(file_stage_out=(x \$(HERE)/x)) (file_clean_up=x d absent)" &&
    test_lines x x && ! test -e site/x && ! test -e site/d &&
    test_expect_code 125 run true "(file_clean_up=..)" 2>err && test_grep "would remove" err &&
    test -e site/there
'

test_expect_success 'files and the program come from http, ftp and https, which sees the proxy' '
    for url in "$http" "$ftp" "$https"; do fetch "$url/data" && cmp www/data site/got || return; done &&
    test_grep "GET data .* for $USER_SUBJECT/CN=.*/CN=" https-north.log &&
    printf "#!/bin/sh\necho \${0##*/}\n" >www/tool &&
    gridrun "+$(subjob "$(contact north)" 1 "\"$http/tool?x\"")" >out && test_lines out tool
'

test_expect_success 'outputs go to each kind of URL, a folder file by file' '
    mkdir www/folder &&
    run "cp got result; mkdir f; echo 1 >f/one" "(file_stage_out=(result \"$http/r1?busy=1\")
        (result \"$ftp/r2\") (result \"$https/r3\") (f \"$http/folder\"))" &&
    cmp www/data www/r1 && cmp www/data www/r2 && cmp www/data www/r3 && test_lines www/folder/one 1
'

test_expect_success 'an input that the job left alone is not stored, unless it is named' '
    echo first >deck && mkdir www/changes &&
    run "echo 1 >case/made" "(file_stage_in=(\$(HERE)/deck case/deck))
        (file_stage_out=(case \"$http/changes\") (case/deck \"$http/named\"))" &&
    test "$(ls www/changes)" = made && test_lines www/named first
'

test_expect_success 'an FTP upload gets its name only once it is whole' '
    test_grep "^RNTO r2$" ftp.log && ! grep "^STOR r2" ftp.log
'

test_expect_success 'a broken FTP upload is resumed, or begun again if it must be' '
    cp www/data site/part &&
    run true "(file_stage_out=(part \"$ftp/cut/resumed\"))" && cmp site/part www/resumed &&
    run true "(file_stage_out=(part \"$ftp/cut-once/again\"))" && cmp site/part www/again
'

test_expect_success 'two sites cannot store at one URL, but each can at its own' '
    for target in "stdout=\"$http/same?secret\"" "file_stage_out=(result $http/same/ # \$(LOGNAME))"; do
        test_expect_code 125 gridrun --local=2 "&(count=2)(executable=touch)(arguments=$PWD/ran)($target)" 2>err &&
            test_grep "sites local0 and local1 would both store at $http/same" err &&
            ! grep secret err && ! test -e ran || return
    done &&
    gridrun --local=2 "&(count=2)(executable=printenv)(arguments=PMI_RANK)
        (stdout=$http/from- # \$(GRIDRUN_SITE))" &&
    test_lines www/from-local0 0 && test_lines www/from-local1 1
'

test_expect_success 'nor can one site store different content at one URL' '
    run "mkdir p q; echo 1 >p/x; echo 1 >q/x" "(file_stage_out=(p $http/) (q $http/))" &&
    test_expect_code 125 run "echo 2 >q/x" "(file_stage_out=(p $http/) (q $http/)) (file_clean_up=q)" 2>err &&
    test_grep "cannot store $http/x: .*/p/x went there already" err &&
    test_lines www/x 1 && test_lines site/q/x 2
'

test_expect_success 'a certificate from an unknown CA, or for another host, is refused' '
    for host in stranger elsewhere; do
        test_expect_code 125 fetch "$(cat "https-$host.url")/data" 2>err &&
            test_grep "cannot fetch https.*certificate" err && ! test -e site/got || return
    done
'

test_expect_success 'a redirection is followed, but not to a local file nor from https to http' '
    fetch "$http/x?to=$https/data" && cmp www/data site/got &&
    test_expect_code 125 fetch "$http/x?to=file://$PWD/here" &&
    test_expect_code 125 fetch "$https/x?to=$http/downgraded" && ! grep "GET downgraded" http.log
'

test_expect_success 'a busy server is tried again, and a missing file is not' '
    fetch "$http/data?busy=2" && cmp www/data site/got &&
    test_expect_code 125 fetch "${http/:\/\//://me:secret@}/absent?token=secret" 2>err &&
    test_grep "cannot fetch $http/absent: .*404" err && ! grep secret err north/agent.log &&
    test "$(grep -c absent http.log)" = 1
'

test_expect_success 'a broken download is resumed, or begun again if it must be' '
    fetch "$http/data?cut" && cmp www/data site/got && test_grep "cut from byte 1000000" http.log &&
    fetch "$http/data?cut-once" && cmp www/data site/got &&
    cp www/data www/moving && head -c 2000000 /dev/urandom | tee new >www/moving.new &&
    fetch "$http/moving?swap" && cmp new site/got
'

test_expect_success 'an upload that is refused fails the job and keeps the data' '
    test_expect_code 125 run "echo kept >k" "(file_stage_out=(k \"$http/no/k\")) (file_clean_up=k)" 2>err &&
    test_grep "cannot store .*403; the data is kept at the site, in $PWD/site/k" err &&
    test_lines site/k kept
'

test_expect_success 'a job that is stopped during a download leaves no part of the file' '
    echo "+$(subjob "$(contact north)" 1 /bin/true "(directory=$PWD/site)
        (file_stage_in=(\"$http/data?never\" partial))")" >job.rsl &&
    { gridrun job.rsl & } && await_log http never && kill $! && test_exits $! 143 &&
    no_process_left && test -z "$(find site -name partial -o -name ".gridrun-*")"
'

test_done
