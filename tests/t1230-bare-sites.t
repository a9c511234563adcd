#!/bin/bash
test_description='gridrun installs itself at sites that have only sshd and an MPI'
test_time_limit=300
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/roots.sh"
skip_all_unless_root
skip_all_without_roots

# runtimes SITE: print those in its home.
runtimes() {
    find "$WORK/homes/$1/$LAB_ACCOUNT/.local/share/gridrun" -mindepth 1 -maxdepth 1
}

# bytes_sent COMMAND...: by the submit host.
bytes_sent() {
    local before after
    read -r before _ < <(lab wanbytes user) && submit "$@" >out &&
        read -r after _ < <(lab wanbytes user) && echo $((after - before))
}

# configure LINE...: the settings of the site "old".
configure() {
    printf '%s\n' '[old]' 'contact = ssh://s0' "$@" | submit sh -c 'mkdir -p ~/.config/gridrun && cat >~/.config/gridrun/sites.conf'
}

# mount_at_old FOLDER OPTIONS
mount_at_old() {
    on s0 mount --mkdir -t tmpfs -o "uid=$LAB_UID,$2" tmpfs "/run/system/root$1"
}

test_expect_success 'code that runs in programs needs no glibc later than 2.28' '
    objdump -T "$BUILD_DIR"/{libgridrun-*.so,gridrun-{pmix,start,tester}} >symbols &&
    test_grep GLIBC_2.17 symbols && ! grep -E "GLIBC_2\.(29|[3-9][0-9])" symbols &&
    for library in "$BUILD_DIR"/libgridrun-*.so; do
        # The mark of system/old_libc/, without which a newer system would give it newer symbols.
        [[ $library == *carrier.so ]] || objdump -p "$library" | grep -q "NEEDED *libdl" || ! echo "$library" || return
    done
'

test_expect_success 'Debian 11 with MPICH 3.4, and Debian 13 with Open MPI 5' '
    lab_start 2 2 10 nat && lab_use_root s0 bullseye && lab_use_root s1 trixie &&
    compile_for bullseye "$SOURCE_DIR/tests/programs/hello.c" "$LAB_PUBLIC/old" &&
    compile_for trixie "$SOURCE_DIR/tests/programs/hello.c" "$LAB_PUBLIC/new" &&
    on s0 cp "$LAB_PUBLIC/old" /run/system/root/usr/local/bin/app &&
    on s1 cp "$LAB_PUBLIC/new" /run/system/root/usr/local/bin/app &&
    submit ssh s0 "getconf GNU_LIBC_VERSION; command -v gridagent cc || ls $LAB_PUBLIC" >out &&
    test_lines out "glibc 2.31"
'

test_expect_success 'they make one job, with one login and under 20 MB each' '
    logins=$(lab_count_logins) &&
    sent=$(bytes_sent gridrun --report report -hosts ssh://s0 -n 2 app : -hosts ssh://s1 -n 2 app) &&
    echo "sent $sent" && test "$sent" -lt 40000000 && test "$(grep -c "of 4 .* sum 6" out)" = 4 &&
    test "$(lab_count_logins)" = $((logins + 2)) && test_grep "MPICH.* 3\.4" report && test_grep "Open MPI v5" report &&
    no_process_left
'

test_expect_success 'the next job sends nothing again, and a site uses its own glibc unless that is too old' '
    test "$(bytes_sent gridrun -hosts ssh://s0,ssh://s1 -n 2 -l sh -c "cat /proc/\$PPID/comm /proc/\$PPID/maps")" -lt 100000 &&
    test_grep "0.* gridrun-node$" out && test_grep "^\[0\].*gridrun-runtime.*/libc/libc" out &&
    test_grep "^\[1\].* /usr/lib/.*/libc\.so" out
'

test_expect_success 'ranks get nothing of the libraries that came along' '
    submit gridrun -hosts ssh://s0 -n 1 sh -c "umask; env; cat /proc/\$\$/maps" >out &&
    test_grep ^0022 out && test_grep "libc-2\.31" out && ! grep -E "LD_LIBRARY_PATH|runtime.*/libc?/" out
'

test_expect_success "a program that is too new for the site is found out by the site's loader" '
    build_program hello && test_expect_code 126 submit gridrun -hosts ssh://s0 -n 1 ./hello 2>err &&
    test_grep "needs GLIBC_2\.34" err
'

test_expect_success 'two first jobs can race, and their inputs arrive whole' '
    rm -r "$(runtimes s0)" && head -c 3000000 /dev/urandom >deck && sha256sum deck >expected &&
    background exec_on user "$LAB_ACCOUNT" gridrun -hosts ssh://s0 -n 1 --in deck sha256sum deck >first && first=$! &&
    submit gridrun -hosts ssh://s0 -n 1 --in deck sha256sum deck >second && test_exits $first 0 &&
    test_cmp expected first && test_cmp expected second && test "$(runtimes s0 | wc -l)" = 1
'

test_expect_success 'the other commands install it too, and versions unused for a day go' '
    used=$(runtimes s0) && mv "$used" "$used-recent" && mkdir "$used-stale" "${used%/*}/other" &&
    chown "$LAB_UID" "$used-stale" "${used%/*}/other" && touch -d "2 days ago" "$used-stale" "${used%/*}/other" &&
    rm "$WORK/homes/s0/$LAB_ACCOUNT/.local/state/gridrun/site/tidied" &&
    submit gridstat --site ssh://s0 >table && test_grep " done" table && no_process_left &&
    runtimes s0 >left && test_lines left "$used" "$used-recent" "${used%/*}/other"
'

test_expect_success 'a full disk, a noexec folder and one that is not ours each name the way out' '
    mount_at_old /small size=2m && mount_at_old /noexec noexec &&
    configure "install = /small" && test_expect_code 125 submit gridrun -hosts old -n 1 true 2>err &&
    test_grep "in /small: the disk or the quota is full; .*set install in sites.conf" err &&
    configure "install = /noexec" && test_expect_code 125 submit gridrun -hosts old -n 1 true 2>err &&
    test_grep "noexec); set install" err &&
    configure "install = /usr/gridrun" && test_expect_code 125 submit gridrun -hosts old -n 1 true 2>err &&
    test_grep "Permission denied; set install" err &&
    submit ssh s0 ls -A /small /noexec >out && ! grep runtime out && no_process_left
'

test_expect_success 'where it is our cache that fills the disk, the second try works' '
    mount_at_old "/home/$LAB_ACCOUNT/.local" size=80m && configure &&
    submit ssh s0 "mkdir -p .local/state/gridrun/site/cache && head -c 70M /dev/zero >.local/state/gridrun/site/cache/x" &&
    test_expect_code 125 submit gridrun -hosts old -n 1 true 2>err && test_grep "try again" err &&
    submit gridrun -hosts old -n 1 true && no_process_left && on s0 umount "/run/system/root/home/$LAB_ACCOUNT/.local"
'

test_expect_success 'a runtime that has lost a file is sent again, whatever warnings the packer prints' '
    rm "$used/libgridrun-front.so" && submit env LD_PRELOAD=absent.so gridrun -hosts old -n 1 true 2>err &&
    test -s "$used/libgridrun-front.so"
'

test_expect_success 'install = never leaves the site alone' '
    configure "install = Never" && test_expect_code 125 submit gridrun -hosts old -n 1 true 2>err &&
    test_grep "it has no gridagent; remove \"install = never\"" err
'

test_expect_success 'another processor is named, with the bundle that it needs' '
    configure && printf "#!/bin/sh\necho riscv64\n" | on s0 install /dev/stdin /run/system/root/usr/local/bin/uname &&
    test_expect_code 125 submit gridrun -hosts ssh://s0 -n 1 true 2>err &&
    test_grep "its processor is riscv64.* unpack gridrun-.*-riscv64.tar.gz" err &&
    on s0 rm /run/system/root/usr/local/bin/uname && no_process_left
'

test_expect_success 'a bundle installs itself too, and so does one for that processor which lies beside it' '
    bundle=$("$SOURCE_DIR/scripts/bundle" "$BUILD_DIR") && tar -xf "$bundle" && ours=${bundle%.tar.gz} &&
    rm -r "$(runtimes s1)" && submit "$ours/bin/gridrun" -hosts ssh://s1,ssh://s0 -n 2 app >out && test "$(grep -c "sum 1" out)" = 2 &&
    other=${ours%-*}-riscv64 && cp -a "$ours" "$other" && echo marked >"$other/libexec/gridrun/machine" &&
    printf "#!/bin/sh\necho riscv64\n" | on s0 install /dev/stdin /run/system/root/usr/local/bin/uname &&
    submit "$ours/bin/gridrun" -hosts ssh://s0 -n 1 true && test_lines "${used%-*}-riscv64/machine" marked &&
    on s0 rm /run/system/root/usr/local/bin/uname && no_process_left
'

test_expect_success 'a job with a URL brings libcurl, into a folder with a blank in its name' '
    configure "install = \"~/my tools\"" &&
    echo "&(resourceManagerContact=old)(executable=/bin/true)(file_stage_in=(\"http://127.0.0.1:1/deck\" deck))" >job.rsl &&
    test_expect_code 125 submit gridrun job.rsl 2>err &&
    test_grep -i "127.0.0.1.*connect" err && ls "$WORK/homes/s0/$LAB_ACCOUNT/my tools"/*/lib/libcurl* &&
    test ! -e "$used/lib/libcurl.so.4" && no_process_left
'

test_expect_success 'nodes that do not share the home get their helper, once' '
    configure && lab_use_root s0n0 bullseye && lab_use_root s0n1 bullseye &&
    on s0n0 mount -t tmpfs -o "uid=$LAB_UID" tmpfs "/run/system/root/home/$LAB_ACCOUNT" &&
    submit ssh s0 "mkdir -p .config/gridrun && cat >.config/gridrun/agent.conf" <<-END &&
	[jobmanager]
	backend = ssh
	nodes = s0n0 s0n1
	keep_open = 0
	END
    cp "$LAB_PUBLIC/old" app && submit gridrun -hosts old -n 2 ./app >out && test "$(grep -c "sum 1" out)" = 2 &&
    no_process_left && stat -c %i "$WORK"/tmps/s0n*/gridrun-runtime-* >before && test "$(wc -l <before)" = 1 &&
    submit gridrun -hosts old -n 2 true && stat -c %i "$WORK"/tmps/s0n*/gridrun-runtime-* >after && test_cmp before after
'

test_expect_success "what another account has put under that name on a node is not run" '
    no_process_left && chown 1 "$WORK"/tmps/s0n0/gridrun-runtime-* && chmod -R a+rX "$WORK"/tmps/s0n0/gridrun-runtime-* &&
    test_expect_code 125 submit gridrun -hosts old -n 2 true 2>err && test_grep "that name is taken" err
'

test_done
