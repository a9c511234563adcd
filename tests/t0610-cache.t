#!/bin/bash
test_description='the cache of staged files, and transfers that are interrupted'
. "$(dirname "$0")/lib/harness.sh"

at() {
    gridrun -hosts "$(contact "$1")" -n 1 --report report "${@:2}"
}

staged() {
    jq '[.subjobs[].staged_bytes] | add' report
}

# cache_of SITE
cache_of() {
    echo "$1"/spool/accounts/*/cache
}

# through_relay BYTES ARGUMENT...: run at north, with every connection reset after each BYTES.
through_relay() {
    local relay status
    relay=$(compile_cached cc "$SOURCE_DIR/tests/programs/resetting-relay.c") &&
        start_daemon relay "$relay" "$(site_address north | cut -d : -f 2)" "$1" &&
        await_log relay 'listening on' || return
    gridrun -hosts "gridrun://$(sed -n 's/listening on //p' relay.log)/jobmanager" -n 1 "${@:2}"
    status=$?
    stop_daemon relay
    return "$status"
}

test_expect_success 'set up' '
    make_identity && start_site north &&
    make_site small && site_set small site cache_size 3M && start_site small &&
    head -c 6000000 /dev/urandom >data
'

test_expect_success 'a file is uploaded once, whatever its name' '
    at north --in data cmp data "$PWD/data" && test "$(staged)" = 6000000 &&
    cp data other && at north --in other cmp other "$PWD/data" && test "$(staged)" = 0
'

test_expect_success 'of a changed file, only the changed part is uploaded' '
    printf changed | dd of=other bs=1 seek=3000000 conv=notrunc status=none &&
    at north --in other cmp other "$PWD/other" && test "$(staged)" = 1048576
'

test_expect_success 'a job that alters its input or its program does not alter the next one' '
    printf "#!/bin/sh\necho \$(cksum <data); echo junk >data; echo \"echo twice\" >>\$0; exit\n" >vandal &&
    at north --in data ./vandal >first && at north --in data ./vandal >second &&
    test "$(staged)" = 0 && test_lines first "$(cksum <data)" && cmp first second
'

test_expect_success 'damage in the cache is noticed, even if size and time are unchanged' '
    for entry in "$(cache_of north)"/*; do
        touch -r "$entry" when && printf XXXX | dd of="$entry" conv=notrunc status=none &&
            touch -r when "$entry" || return
    done &&
    at north --in data cmp data "$PWD/data" && test "$(staged)" = 6000000 &&
    at north --in data true && test "$(staged)" = 0
'

test_expect_success 'what shrinks travels and is kept compressed; what repeats travels once' '
    seq 1000000 >text && rm -r "$(cache_of north)" &&
    at north --in text cmp text "$PWD/text" &&
    test "$(du -sb "$(cache_of north)" | cut -f 1)" -lt 5000000 &&
    truncate -s 20M zeros && at north --in zeros cmp zeros "$PWD/zeros" && test "$(staged)" = 1048576
'

test_expect_success 'concurrent jobs get their files from a cache too small for any of them' '
    for i in 1 2 3 4; do
        cat data text zeros >"in$i" && echo "$i" >>"in$i" &&
            { gridrun -hosts "$(contact small)" -n 1 --in "in$i=in" cmp in "$PWD/in$i" & } &&
            jobs[i]=$! || return
    done &&
    for pid in "${jobs[@]}"; do wait "$pid" || return; done &&
    no_process_left &&
    size=$(cat "$(cache_of small)"/* | wc -c) && test "$size" -gt 0 && test "$size" -le 3145728
'

test_expect_success 'eviction spares what was used last' '
    head -c 1000000 /dev/urandom >kept && at small --in kept true &&
    for i in 1 2 3; do
        head -c 1000000 /dev/urandom >passing && at small --in passing true &&
            at small --in kept true && test "$(staged)" = 0 || return
    done
'

test_expect_success 'an upload carries on after resets that come before it could ever finish' '
    head -c 40000000 /dev/urandom >big &&
    through_relay 15000000 --in big cmp big "$PWD/big" &&
    test "$(grep -c reset relay.log)" -ge 2
'

test_expect_success 'so does a download' '
    through_relay 15000000 --out copy cp "$PWD/big" copy &&
    cmp big copy && test "$(grep -c reset relay.log)" -ge 2 && test -z "$(find . -name ".gridrun-*")"
'

test_done
