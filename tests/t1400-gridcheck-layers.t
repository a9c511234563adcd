#!/bin/bash
test_description='gridcheck walks up the layers, and names the one that is broken'
test_time_limit=400
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"
. "$SOURCE_DIR/tests/lib/gridcheck.sh"

command -v faketime >/dev/null && test_set_prereq FAKETIME

# with_clock OFFSET FUNCTION...: the programs that it starts have a clock that is off by so much.
with_clock() {
    LD_PRELOAD=$(faketime -f +0 printenv LD_PRELOAD) FAKETIME=$1 FAKETIME_DONT_FAKE_MONOTONIC=1 \
        ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 "${@:2}"
}

# Stands in for ssh: runs the remote command here, unless the host is called "closed".
write_ssh() {
    cat >ssh-here <<'END' && chmod +x ssh-here
#!/bin/bash
[ "${*: -2:1}" != closed ] || { echo 'Permission denied (publickey).' >&2; exit 255; }
exec sh -c "${*: -1}"
END
}

test_expect_success 'sound sites pass every layer, and a table says so' '
    make_identity && start_site north && start_site south &&
    north=$(contact north) && south=$(contact south) &&
    gridcheck -hosts "$north,$south" --tester none >out 2>err && test_must_be_empty err &&
    for layer in name port TLS mapping clock credential staging "back end" "MPI within the site"; do
        test_grep "^north +$layer +pass" out && test_grep "^south +$layer +pass" out || return 1
    done &&
    test_grep "MPI within the site +pass +MPICH [0-9]" out &&
    test_grep "^north, south +latency and rate +pass +[0-9.]+ ms one way, [0-9.]+ MB/s" out &&
    test_grep "^All checks passed" out &&
    no_process_left && test -z "$(ls "$TMPDIR")"
'

test_expect_success ROOT 'a name that does not resolve' '
    test_expect_code 1 unshare --net gridcheck -hosts nowhere.invalid >out &&
    test_grep "^nowhere.invalid +name +FAIL" out && test_grep "^nowhere.invalid +port +skip" out &&
    test_grep "^At fault: +name$" out && test_grep "^Cause: +cannot look nowhere.invalid up" out &&
    test_grep "^What to do: +check its spelling" out
'

test_expect_success 'a closed port, while the other site is still checked' '
    start_site gone && gone=$(contact gone) && stop_site gone &&
    blames port "$gone" "refused.*gridagent runs there" -hosts "$north,$gone" &&
    results_are fail port &&
    results_are pass name port tls mapping clock credential staging backend site-mpi name
'

test_expect_success 'an agent that never answers' '
    start_site frozen && kill -STOP "$(cat frozen/agent.pid)" &&
    test_when_finished "stop_site frozen KILL" &&
    blames tls ".*" "did not answer" -hosts "$(contact frozen)" --connect-timeout 1
'

test_expect_success 'a host certificate for another name' '
    make_site misnamed other.example.org && start_site misnamed &&
    blames tls ".*" "other.example.org" -hosts "$(contact misnamed)" && results_are pass name port
'

test_expect_success 'a user whose CA the site does not trust' '
    gridadmin ca other-ca --subject "/O=Test/CN=Other CA" &&
    make_user stranger other-ca "$USER_SUBJECT" &&
    X509_USER_PROXY=stranger/proxy.pem blames tls north "Other CA" -hosts "$north"
'

test_expect_success 'a subject that is not mapped' '
    make_user unmapped ca "/O=Test/CN=Unmapped User" &&
    X509_USER_PROXY=unmapped/proxy.pem blames mapping north "^.{0,2}/O=Test/CN=Unmapped" -hosts "$north" &&
    results_are pass name port tls
'

test_expect_success FAKETIME 'a wrong clock, whether or not it makes the site refuse the proxy' '
    with_clock +1h blames clock north "behind.*NTP" -hosts "$north" &&
    make_site fast && with_clock +2d start_site fast &&
    blames clock fast "ahead of.*NTP" -hosts "$(contact fast)"
'

test_expect_success 'a proxy that is missing, limited, or too short for the job' '
    X509_USER_PROXY=absent.pem blames credential ".*" "gridproxy init" -hosts "$north" &&
    gridproxy init -q -limited -cert user/usercert.pem -key user/userkey.pem -out limited.pem &&
    X509_USER_PROXY=limited.pem blames credential north limited -hosts "$north" &&
    blames credential north "expires in.*should last 3 days" -hosts "$north" --walltime 3d
'

# A file in a folder's place stops root too, which a mode would not.
test_expect_success 'a spool that takes no files' '
    start_site full && full=$(contact full) && gridrun -hosts "$full" -n 1 true && no_process_left &&
    jobs=$(find full/spool -name jobs -prune) && mv "$jobs" jobs-before && touch "$jobs" &&
    blames staging full "cannot create" -hosts "$full"
'

test_expect_success 'a dead node' '
    make_site hollow && site_set hollow jobmanager backend ssh &&
    site_set hollow jobmanager nodes 127.0.0.1:2 &&
    site_set hollow jobmanager remote_shell "ssh -F none -p $(site_address gone | cut -d : -f 2)" &&
    start_site hollow && blames backend hollow "node 127.0.0.1.*refused" -hosts "$(contact hollow)"
'

test_expect_success 'a drained site' '
    gridadmin drain --config south/agent.conf &&
    test_when_finished "gridadmin resume --config south/agent.conf" &&
    blames backend south drained -hosts "$south"
'

test_expect_success 'an MPI that is broken, or cannot start' '
    mkdir -p broken/bin broken/lib && cp /bin/true broken/bin/mpichversion &&
    touch broken/lib/libmpi.so.12 &&
    blames site-mpi north "cannot load MPI.*broken" -hosts "$north" \
        --setup "PATH=$PWD/broken/bin:\$PATH" &&
    blames site-mpi north "rank" -hosts "$north" -x UCX_TLS=none
'

test_expect_success MPICH5 'sites that work alone, with different MPICHs and --mpi direct: only the pairs that differ fail' '
    start_site west &&
    blames cross-mpi north,west "use one version" --mpi direct -hosts "$north,$south" : \
        -hosts "$(contact west)" --setup "PATH=$MPICH5/bin:\$PATH" &&
    test_json found.json "[.checks[] | select(.layer == \"cross-mpi\").result]
        == [\"pass\", \"fail\", \"fail\", \"fail\"]" &&
    test_json found.json "any(.checks[]; .sites == [\"west\"] and (.detail | test(\"^MPICH 5\")))"
'

test_expect_success 'a site from sites.conf, through ssh, and one that refuses the login' '
    write_ssh && mkdir -p .config/gridrun &&
    printf "[%s]\ncontact = ssh://%s\nssh = $PWD/ssh-here\n" dept open locked closed \
        >.config/gridrun/sites.conf &&
    printf "[site]\nname = dept\nlisten = 127.0.0.1:0\n" >.config/gridrun/agent.conf &&
    X509_USER_PROXY=absent.pem blames login locked "Permission denied" -hosts dept,locked &&
    results_are pass login mapping clock staging backend site-mpi
'

test_expect_success 'a job file gives its sites, and its program is not run' '
    subjob "$north" 3 /bin/touch "(arguments=\"$PWD/ran\")" | sed "s/^/+/" >job.rsl &&
    gridcheck job.rsl --tester=none >out && test_grep "back end +pass +3 ranks on 1 node$" out &&
    test ! -e ran
'

test_expect_success 'a command line that makes no sense is refused' '
    for words in --detach --sync "--route tcp" "--tester x" --tester -- ./app "--start-timeout 0" \
        "--tester none -- true"; do
        test_expect_code 125 gridcheck --local $words >out 2>err &&
        test_must_be_empty out && test_grep "^gridcheck: " err || return 1
    done
'

test_done
