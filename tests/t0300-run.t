#!/bin/bash
test_description='one job at two sites'
. "$(dirname "$0")/lib/harness.sh"

test_expect_success 'two personal agents start' '
    make_identity && start_site north && start_site south &&
    machine_file 2 north south >sites &&
    build_program hello
'

test_expect_success 'a job file makes one MPI_COMM_WORLD' '
    echo "+ $(subjob "$(contact north)" 1 "\$(HERE)/hello")
            $(subjob "$(contact south)" 2 "\$(HERE)/hello")" >job.rsl &&
    gridrun --report first.json --name trial job.rsl >out 2>err &&
    test_lines out "rank 0 of 3 at north, sum 3" "rank "{1,2}" of 3 at south, sum 3" &&
    test_must_be_empty err &&
    no_process_left
'

test_expect_success 'the report describes the job' '
    test_json first.json "[.version, .name, .state, .exit_code, .reason, .error]
        == [1, \"trial\", \"done\", 0, null, null]" &&
    test_json first.json "[.submitted, .started, .ended]
        | . == sort and all(test(\"^[0-9-]{10}T[0-9:.]{8,}(Z|[+-][0-9:]{5})$\"))" &&
    test_json first.json "[.subjobs[] | [.index, .site, .first_rank, .count, .state]]
        == [[0, \"north\", 0, 1, \"done\"], [1, \"south\", 1, 2, \"done\"]]" &&
    test_json first.json "[.ranks[] | [.rank, .site, .exit_code]]
        == [[0, \"north\", 0], [1, \"south\", 0], [2, \"south\", 0]]" &&
    test_json first.json "any(.pairs[]; .from == 0 and .route == \"tcp\" and .bytes > 0)"
'

test_expect_success 'a site is sent a program once' '
    test_json first.json "[.subjobs[].staged_bytes] == [$(wc -c <hello), $(wc -c <hello)]" &&
    gridrun --report second.json job.rsl >out &&
    test_json second.json "[.subjobs[].staged_bytes] == [0, 0]"
'

test_expect_success 'a changed program is sent again, though its size and time are the same' '
    for word in old new; do
        printf "#!/bin/sh\necho $word\n" >script && chmod +x script && touch -d 2020-01-01 script &&
        gridrun -f sites -n 4 ./script >out &&
        test_lines out $word $word $word $word || return
    done
'

test_expect_success 'ranks wrap around the machine file' '
    gridrun -f sites -n 5 ./hello >out &&
    test_lines out "rank "{0,1,4}" of 5 at north, sum 10" "rank "{2,3}" of 5 at south, sum 10"
'

test_expect_success 'ranks are told where they are' '
    gridrun -f sites -n 3 --report report.json sh -c "echo \$PMI_RANK \$PMI_SIZE \$MPI_LOCALRANKID \
        \$MPI_LOCALNRANKS \$GRIDRUN_SITE \$GLOBUS_DUROC_SUBJOB_INDEX \$GRIDRUN_JOB \$LOGNAME" >out &&
    rest="$(jq -r .job report.json) $(id -un)" &&
    test_lines out "0 3 0 2 north 0 $rest" "1 3 1 2 north 0 $rest" "2 3 0 1 south 1 $rest"
'

test_expect_success 'no variable leaves the submit host unless it is named' '
    KEPT=no NAMED=yes gridrun -f sites -n 1 -x NAMED -genv GIVEN "a b" env >out &&
    test_grep "^NAMED=yes$" out && test_grep "^GIVEN=a b$" out && ! grep KEPT out
'

test_expect_success 'arguments stay text' '
    arguments=("two words" "" "\$(id) \`id\` ; *" "\"" $(printf "\377")) &&
    gridrun -f sites -n 1 printf "<%s>\n" "${arguments[@]}" >out &&
    printf "<%s>\n" "${arguments[@]}" | test_cmp - out
'

test_expect_success 'ranks get a limited proxy with a key of its own, gone when the job ends' '
    gridrun -f sites -n 1 sh -c "echo \$X509_USER_PROXY; cat \$X509_USER_PROXY" >out &&
    test_grep "^/" out && test ! -e "$(head -n 1 out)" &&
    sed 1d out >delegated.pem && chmod 600 delegated.pem &&
    gridproxy info -file delegated.pem >info &&
    test_grep "^identity *: $USER_SUBJECT$" info && test_grep "^type.*limited" info &&
    openssl pkey -pubout -in delegated.pem >theirs && openssl pkey -pubout -in proxy.pem >ours &&
    ! cmp -s ours theirs
'

test_expect_success 'curl can ask a site about itself' '
    curl -sS --noproxy "*" --fail --cert "$X509_USER_PROXY" --capath "$X509_CERT_DIR" \
        "https://$(site_address north)/v1/site" >site.json &&
    test_json site.json "[.name, .subject, .account] == [\"north\", \"$USER_SUBJECT\", \"$(id -un)\"]
        and .version and .time and (.services | length) == 1" &&
    no_process_left
'

test_done
