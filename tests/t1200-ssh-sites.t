#!/bin/bash
test_description='sites where the user has only an ssh login, behind NAT'
test_time_limit=300
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"
skip_all_unless_root

# write_home SITE PATH: from stdin.
write_home() {
    local home=$WORK/homes/$1/$LAB_ACCOUNT
    install -D -m 644 /dev/stdin "$home/$2" && chown -R "$LAB_UID" "$home"
}

# With gridrun in ~/.local alone, a noisy login, and a "module" that only a login shell has.
furnish_home() {
    local home=$WORK/homes/$1/$LAB_ACCOUNT
    mkdir -p "$home/.local" && cp -a "$LAB_PUBLIC/gridrun/." "$home/.local" &&
        echo 'PATH=/usr/bin:/bin; echo Welcome' | write_home "$1" .bashrc &&
        echo 'module() { export LOADEDMODULES=$2; }' | write_home "$1" .profile
}

# firewall SITE RULE: applies before the lab's own, until the next call.
firewall() {
    on "$1" nft "flush chain ip lab input; add rule ip lab input iifname != eth0 accept;
        add rule ip lab input ct state established,related accept; add rule ip lab input $2"
}

wan_bytes() {
    lab wanbytes user | awk '{ print $1 + $2 }'
}

# bytes_through_submit_host COMMAND...
bytes_through_submit_host() {
    local before
    before=$(wan_bytes) && submit "$@" >out && echo $(($(wan_bytes) - before))
}

test_expect_success 'two sites with only port 22 open, one with Slurm' '
    lab_start 2 2 10 nat && slurm_start s0 &&
    for site in s0 s1; do
        furnish_home $site && firewall $site "tcp dport 22 accept" || return
    done &&
    printf "[environment]\nSLURM_CONF = %s\n" "$(slurm_conf s0)" | write_home s0 .config/gridrun/agent.conf &&
    write_home user .config/gridrun/sites.conf <<-END &&
	[centre]
	contact = ssh://s0/slurm
	setup = module load mpich
	queue = short  # for trials

	[dept]
	contact = ssh://$LAB_ACCOUNT@s1:22
	setup = module load mpich
	workdir = "~/runs"
	END
    build_program hello && compile_mpi "$SOURCE_DIR/bench/pingpong-mpi.c" pingpong
'

test_expect_success 'the walk-through runs as it is written, with one login a site' '
    build_program coupled && cp coupled ocean && mv coupled air && echo 7 >deck.txt &&
    sed -n "/^    gridrun -hosts centre/,/^$/p" "$SOURCE_DIR/docs/ssh-sites.md" >walk-through &&
    logins=$(lab_count_logins) && submit sh walk-through &&
    test "$(lab_count_logins)" = $((logins + 2)) &&
    cat results-s0/rank-[0-3] | sort -u >centre && cat results-s1/rank-[45] | sort -u >dept &&
    test_lines centre "ocean 0: sum 42, threads 2, modules mpich, partition short" &&
    test_lines dept "air 1: sum 42, threads 2, modules mpich, partition unset" && no_process_left
'

test_expect_success 'a scheduler that is a module is found' '
    mkdir -p "$LAB_PUBLIC"/{bare,module} && ln -s /usr/bin/{sh,bash,env,id,uname,cat,true} "$LAB_PUBLIC/bare" &&
    ln -s /usr/bin/s{alloc,batch,run,queue,cancel,control,info,acct} "$LAB_PUBLIC/module" 2>/dev/null &&
    echo "PATH=$LAB_PUBLIC/bare" | write_home s0 .bashrc &&
    echo "PATH=$LAB_PUBLIC/bare; module() { [ \$2 != slurm ] || PATH=\$PATH:$LAB_PUBLIC/module; }" | write_home s0 .profile &&
    submit gridrun -hosts ssh://s0/slurm -n 1 sh -c "echo \$SLURM_JOB_PARTITION" >out && test_lines out short &&
    no_process_left && furnish_home s0
'

test_expect_success 'sites that cannot reach each other are relayed, and --detach says so' '
    test "$(bytes_through_submit_host gridrun -hosts ssh://s0,dept -n 2 ./pingpong 1000000,4,0)" -gt 20000000 &&
    job=$(submit gridrun --detach -hosts ssh://s0,dept -n 2 sleep 99 2>err) &&
    test_grep "relayed through this host" err && submit gridcancel "$job" && no_process_left
'

test_expect_success 'a site that can be reached takes a direct link' '
    firewall s0 "tcp dport 1-65535 accept" &&
    test "$(bytes_through_submit_host gridrun -hosts ssh://s0,dept -n 2 ./pingpong 8,1,1 1000000,4,0)" -lt 1000000 &&
    mkdir -p jump/gridrun && printf "[inner]\ncontact = ssh://127.0.0.1\nssh = ssh -J s0\n" >jump/gridrun/sites.conf &&
    through() { bytes_through_submit_host env XDG_CONFIG_HOME="$PWD/jump" gridrun -hosts inner,ssh://s1 -n 2 ./pingpong 8,1,1 1000000,4,0; } &&
    test "$(through)" -gt 20000000 && echo "address = s0" >>jump/gridrun/sites.conf && test "$(through)" -lt 1000000 &&
    firewall s0 "tcp dport 22 accept"
'

test_expect_success 'a detached job outlives its logins, and is taken up through new ones' '
    job=$(submit gridrun --detach -hosts dept -n 1 --out made sh -c \
        "pwd; echo \${X509_USER_PROXY:-no proxy}; until [ -e ~/go ]; do sleep 0.05; done; echo result >made") &&
    kill -KILL $(list_descendants | awk "\$2 == \"gridrun\" || \$2 == \"ssh\" { print \$1 }") &&
    write_home s1 go </dev/null && submit gridattach "$job" >out &&
    test_lines out "/home/$LAB_ACCOUNT/runs/$job.0" "no proxy" && test_lines made result &&
    submit gridstat --site dept >table && test_grep "^$job.0 +done" table && no_process_left
'

test_expect_success 'an argument that names a file which is not sent gets a note' '
    test_expect_code 1 submit gridrun -hosts dept -n 1 cat deck.txt 2>err && test_grep -e "--in deck.txt" err &&
    submit gridrun -hosts dept -n 1 --in deck.txt cat deck.txt >out 2>err && test_lines out 7 && test ! -s err
'

test_expect_success "a site's own gridrun is used if it is of this version" '
    data=$WORK/homes/s1/$LAB_ACCOUNT/.local/share/gridrun && test ! -e "$data" &&
    agent=$WORK/homes/s1/$LAB_ACCOUNT/.local/sbin/gridagent && mv "$agent" kept &&
    printf "#!/bin/sh\necho gridagent 0.1.0\n" >"$agent" && chmod 755 "$agent" &&
    submit gridrun -hosts dept -n 1 true && no_process_left && rm -r "$data" && mv kept "$agent"
'

test_expect_success 'a gridrun that installed itself runs a job under Slurm' '
    agent=$WORK/homes/s0/$LAB_ACCOUNT/.local/sbin/gridagent && mv "$agent" kept &&
    submit gridrun -hosts centre -n 2 -ppn 1 --in hello sh -c "./hello; echo \$LD_PRELOAD" >out && mv kept "$agent" &&
    test "$(grep -c "sum 1" out)" = 2 && test_grep gridrun-runtime out && no_process_left
'

test_expect_success 'a wrong agent, a refused login and a failed setup each say what to do' '
    mkdir -p wrong/gridrun && printf "[dept]\ncontact = ssh://s1\nagent = /opt/gridagent\n" >wrong/gridrun/sites.conf &&
    test_expect_code 125 submit env XDG_CONFIG_HOME="$PWD/wrong" gridrun -hosts dept -n 1 true 2>err &&
    test_grep "it has no /opt/gridagent; remove \"agent\"" err &&
    test_expect_code 125 submit gridrun -hosts ssh://unknown@s1 -n 1 true 2>err && test_grep "Permission denied" err &&
    test_expect_code 125 submit gridrun -hosts dept --setup "nothing-such" -n 1 true 2>err &&
    test_grep "setup failed.*nothing-such" err && no_process_left
'

test_expect_success 'a mistake in sites.conf is named by its line' '
    mkdir -p bad/gridrun && printf "[dept]\r\ncontact = ssh://s1\r\nqueu = x\r\n" >bad/gridrun/sites.conf &&
    test_expect_code 125 submit env XDG_CONFIG_HOME="$PWD/bad" gridrun -hosts dept -n 1 true 2>err &&
    test_grep "sites.conf:3: \"queu\"" err
'

test_expect_success MPICH5 'a conda-forge MPICH in the home is activated by --setup' '
    for site in s0 s1; do
        mkdir "$WORK/homes/$site/$LAB_ACCOUNT/mpich" &&
        cp -a "$MPICH5"/{bin,lib} "$WORK/homes/$site/$LAB_ACCOUNT/mpich" || return
    done &&
    setup="PATH=~/mpich/bin:\$PATH" &&
    program="from mpi4py import MPI; print(MPI.Get_library_version().split()[2][0], MPI.COMM_WORLD.allreduce(1))" &&
    submit gridrun -hosts ssh://s0,dept --setup "$setup" -n 2 python -c "$program" >out && test_lines out "5 2" "5 2"
'

test_expect_success 'an ssh site mixes with an agent site, which it dials' '
    firewall s1 "tcp dport { 22, 2119 } accept" && lab_start_site s1 mapped ssh 2 &&
    submit gridrun -hosts centre:2,s1:3 -n 5 ./hello >out && test "$(grep -c "sum 10" out)" = 5 &&
    test "$(bytes_through_submit_host gridrun -hosts s1,ssh://s0 -n 2 ./pingpong 8,1,1 1000000,4,0)" -lt 1000000
'

test_expect_success 'questions from ssh come one at a time, and their answers reach no rank' '
    submit ssh-keygen -q -p -N sesame -f "/home/$LAB_ACCOUNT/.ssh/id_ed25519" &&
    mkfifo keys && exec 9<>keys &&
    background exec_on user "$LAB_ACCOUNT" script -qec "gridrun --connect-timeout 4 -hosts ssh://s0,dept -n 2 \
        sh -c \"echo up; [ \\\$PMI_RANK = 1 ] || sed -n \\\"s/^/got /p; q\\\"\"" /dev/null <keys >screen &&
    asked() { test "$(grep -c passphrase screen)" = "$1"; } &&
    wait_until asked 1 && sleep 5 && asked 1 && echo sesame >&9 &&
    wait_until asked 2 && echo sesame >&9 &&
    wait_until grep -q "^up\|Kup" screen && echo input >&9 && test_exits $! 0 &&
    test_grep "got input" screen && ! grep sesame screen && no_process_left
'

test_done
