#!/bin/bash
test_description='what an earlier release stored, and the jobs that it still runs, after an upgrade'
test_time_limit=600
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/releases.sh"
has_history || skip_all_tests 'earlier releases are built from the git history, which is not here'

top=$WORK
plain_path=$PATH

# Each release has a home of its own, and is installed where this tree will replace it.
enter_release() {
    WORK=$top/$release && mkdir "$WORK" && enter_work_dir && at_exit "WORK=$WORK release_ports" &&
        install_release "$release" "$WORK/prefix" &&
        PATH=$WORK/prefix/gridrun/bin:$WORK/prefix/gridrun/sbin:$plain_path
}

# "north" has an agent. "dept" is an ssh site, whose login is a shell with another home.
make_sites() {
    make_identity && make_site north && site_set north site max_jobs 50 && start_site north &&
        mkdir -p dept "$XDG_CONFIG_HOME/gridrun" && cat >login <<END && chmod +x login &&
#!/bin/bash
cd "$WORK/dept" && exec env -u XDG_CONFIG_HOME -u XDG_STATE_HOME -u XDG_CACHE_HOME \\
    HOME="$WORK/dept" sh -c "\${*: -1}"
END
        cat >"$XDG_CONFIG_HOME/gridrun/sites.conf" <<END
[north]
contact = $(contact north)

[dept]
contact = ssh://dept.invalid
ssh = $WORK/login
setup = export FROM_SETUP=kept
workdir = "~/runs"
END
}

# detach NAME [OPTION...]: a rank at each site, which ends on "finish NAME". Its id is in NAME.id.
detach() {
    gridrun --detach --name "$1" --lease 10 -hosts north,dept -n 2 --in deck --out "result=$1-%s" "${@:2}" \
        sh -c "echo \"$1 before \$PMI_RANK\"; echo \"$1 log \$PMI_RANK\" >log; touch $WORK/$1.started.\$PMI_RANK
            until [ -e $WORK/$1.go ]; do sleep 0.05; done
            mkdir result; cp deck result; echo \$PMI_RANK >result/rank
            echo \"$1 after \$PMI_RANK\" >&2; exit \$(cat $WORK/$1.go)" >"$1.id" &&
        wait_until test -e "$1.started.0" -a -e "$1.started.1"
}

# finish NAME [STATUS]
finish() {
    echo "${2:-0}" >"$1.status" && mv "$1.status" "$1.go"
}

id_of() {
    cat "$1.id"
}

# As a reboot of the submit host would.
kill_coordinators() {
    list_descendants | awk '$2 == "gridrun" { print $1 }' | kill_all
}

# kill_managers NAME: they alone have the job's journal at a site open.
kill_managers() {
    local pid pids=()
    for pid in $(list_descendants | cut -d ' ' -f 1); do
        [ -z "$(find "/proc/$pid/fd" -lname "*/$(id_of "$1").?/events" 2>/dev/null)" ] || pids+=("$pid")
    done
    [ ${#pids[@]} = 2 ] && kill_together "${pids[@]}"
}

# has_output NAME
has_output() {
    gridattach "$(id_of "$1")" >out 2>err && test_lines out "$1 before 0" "$1 before 1" &&
        grep after err >afters && test_lines afters "$1 after 0" "$1 after 1"
}

# has_results NAME
has_results() {
    cat "$1"-*/rank >ranks && test_lines ranks 0 1 &&
        for folder in "$1"-*/; do cmp deck "$folder/deck" || return; done
}

# sites_say NAME STATE
sites_say() {
    local site
    for site in north dept; do
        gridstat --site $site --json "$(id_of "$1")" >json && test_json json "map(.state) == [\"$2\"]" || return
    done
}

for release in "${RELEASES[@]}"; do
    test_expect_success "$release: it makes a CA, sites and a proxy" '
        enter_release && make_sites && head -c 300K /dev/urandom >deck &&
        make_user revoked "$WORK/ca" "/O=Test/CN=Revoked" && gridadmin revoke --ca ca revoked/usercert.pem &&
        echo secret | gridadmin user locked --ca ca --subject /O=Test/CN=Locked --pwstdin
    '

    test_expect_success "$release: it leaves jobs that have ended, in every way" '
        gridrun --name attached --report attached.json -hosts north,dept -n 2 --in deck true &&
        jq -r .job attached.json >attached.id &&
        detach home && finish home && gridstat --wait "$(id_of home)" &&
        detach failed && finish failed 3 && test_expect_code 3 gridstat --wait "$(id_of failed)" &&
        no_process_left && detach unfetched && detach appended --output appended.log && detach killed &&
        wait_until has_lines 2 appended.log && kill_coordinators && kill_managers killed &&
        finish unfetched && finish appended && WAIT_LIMIT=60 no_process_left && ! ls -d unfetched-*
    '

    test_expect_success "$release: this tree is installed over it, while it runs more jobs" '
        detach orphan && detach cancelled && kill_coordinators && detach watched &&
        cp prefix/gridrun/sbin/gridagent old-agent && install_into "$WORK/prefix" &&
        cmp "$BUILD_DIR/gridagent" prefix/gridrun/sbin/gridagent && ! cmp -s old-agent "$BUILD_DIR/gridagent"
    '

    test_expect_success "$release: its agent takes a job before it is restarted" '
        gridrun -hosts north -n 1 echo ran >out && test_lines out ran
    '

    test_expect_success "$release: its site folder starts an agent, which knows of the running jobs" '
        stop_site north && gridagent --config north/agent.conf --check && start_site north &&
        gridadmin jobs --config north/agent.conf >table && test_grep "$(id_of orphan)" table
    '

    test_expect_success "$release: tidying spares the jobs that it still runs" '
        run=$(echo dept/.local/state/gridrun/site/jobs/"$(id_of orphan)".1/run) && test -d "$run" &&
        touch -d "1 hour ago" "${run%/run}" && gridagent --tidy "$WORK/dept/.local/state/gridrun/site" 14d 14d &&
        test -d "$run" && sites_say orphan running
    '

    test_expect_success "$release: a job that it still coordinates is followed to its end" '
        test "$(gridstat --brief "$(id_of watched)")" = running &&
        test "$(list_descendants | grep -c "^[0-9]* *gridrun ")" = 1 &&
        finish watched && has_output watched && has_results watched
    '

    test_expect_success "$release: jobs that its managers still run are fetched from, ended and cancelled" '
        gridproxy renew "$(id_of orphan)" &&
        gridfetch "$(id_of orphan)" --to "live/%s" log && cat live/*/log >logs &&
        test_lines logs "orphan log 0" "orphan log 1" &&
        finish orphan && has_output orphan && has_results orphan &&
        gridcancel "$(id_of cancelled)" && test_expect_code 143 gridstat --wait "$(id_of cancelled)"
    '

    test_expect_success "$release: results, output and working folders that waited at the sites come home" '
        gridfetch "$(id_of unfetched)" --to "late/%s" log && cat late/*/log >logs &&
        test_lines logs "unfetched log 0" "unfetched log 1" &&
        has_output unfetched && has_results unfetched && sites_say unfetched done &&
        gridstat --wait "$(id_of appended)" && has_results appended &&
        test_lines appended.log "appended before 0" "appended before 1"
    '

    test_expect_success "$release: its records of ended jobs read as they did" '
        has_output home && has_results home && sites_say home done &&
        gridstat --json "$(id_of attached)" >json &&
        test_json json ".state == \"done\" and [.ranks[].exit_code] == [0, 0]" &&
        test_expect_code 3 gridattach "$(id_of failed)" >out && test_lines out "failed before 0" "failed before 1" &&
        test_expect_code 125 gridattach "$(id_of killed)" >out 2>err && test_grep "manager was killed" err &&
        test_lines out "killed before 0" "killed before 1" &&
        gridstat >table && test_grep "^$(id_of home) +done .* home +[a-z]" table &&
        test_grep "^$(id_of failed) +failed .* failed +sh " table && ! grep running table
    '

    test_expect_success "$release: its jobs are found by name, and removed only once their files are fetched" '
        test_expect_code 125 gridrun --again failed 2>err && test_grep "does not hold its command" err &&
        test_expect_code 125 gridclean failed 2>err && test_grep "nobody fetched" err &&
        gridfetch failed --to "left/%s" && gridclean failed attached &&
        test -z "$(find "$WORK" -name "$(id_of failed)*" -type d)"
    '

    test_expect_success "$release: its sites.conf applies, and its caches spare an upload" '
        gridrun --report again.json -hosts north,dept -n 2 --in deck --out deck.copy=again-%s \
            sh -c "cp deck deck.copy; echo \${FROM_SETUP:-unset} \${PWD%/*}" >out &&
        test_lines out "unset $WORK/north/work" "kept $WORK/dept/runs" &&
        test_json again.json "[.subjobs[].staged_bytes] == [0, 0]" && cmp deck again-north
    '

    test_expect_success "$release: its credentials work, and its CA goes on" '
        test "$(gridproxy info -identity)" = "$USER_SUBJECT" && gridproxy info -exists -valid 1:00 &&
        echo secret | gridproxy init -verify -pwstdin -cert locked/usercert.pem -key locked/userkey.pem -out locked/proxy &&
        gridadmin crl --ca ca &&
        test_must_fail gridproxy init -verify -cert revoked/usercert.pem -key revoked/userkey.pem -out revoked/new 2>err &&
        test_grep revoked err &&
        make_user later "$WORK/ca" /O=Test/CN=Later &&
        gridadmin map --config north/agent.conf /O=Test/CN=Later "$(id -un)" &&
        X509_USER_PROXY=later/proxy.pem gridrun -hosts north -n 1 true && gridrun -hosts north -n 1 true &&
        no_process_left && stop_site north
    '
    WORK=$top
done

test_done
