#!/bin/bash
test_description='RSL files are read however they were saved, and errors point into them'
. "$(dirname "$0")/lib/harness.sh"

cat >job.rsl <<'EOF'
(* Two sites. *)
+ (& (resourceManagerContact=north) (count=2) (executable=$(HERE)/pi)
     (arguments="two
lines" *.dat))
  (& (resourceManagerContact="south:2120") (executable=/bin/date))
EOF

tree_is_as_recorded() {
    gridrun --parse-tree "$1" >tree && jq -S . tree >actual && jq -S . "${1%.rsl}.json" >expected &&
        test_cmp expected actual
}

# Each attribute in the table has its own row, which starts with its name.
attribute_names() {
    sed -nE 's/^ *\{(\.name = )?"([a-z_]+)", *FORM_.*/\2/p' "$SOURCE_DIR/rsl/attributes.c"
}

test_expect_success SHARED 'the trees of public files are those that Globus builds' '
    for recorded in "$GRIDRUN_SHARED"/corpus/rsl/*.json; do
        tree_is_as_recorded "${recorded%.json}.rsl" || return 1
    done
'

test_expect_success SHARED 'the public files that Globus rejects are rejected, with a place' '
    for rejected in "$GRIDRUN_SHARED"/corpus/rsl/*.reject; do
        test_expect_code 125 gridrun --parse-tree "${rejected%.reject}.rsl" 2>err &&
        test_grep "\.rsl:[0-9]+:[0-9]+: " err || return 1
    done
'

test_expect_success 'the dump of a job gives the same dump, from any folder' '
    gridrun -dumprsl job.rsl >plain &&
    grep -F "\"$TRASH/pi\"" plain &&
    (cd / && gridrun -dumprsl -) <plain >again &&
    test_cmp plain again
'

test_expect_success 'line ends, a byte-order mark and letter case change nothing' '
    sed "s/\$/\r/" job.rsl >crlf.rsl &&
    tr "\n" "\r" <job.rsl >cr.rsl &&
    { printf "\357\273\277" && cat job.rsl; } >bom.rsl &&
    sed "s/count/COUNT/; s/  /\t/" job.rsl >UPPER.RSL &&
    for file in crlf.rsl cr.rsl bom.rsl UPPER.RSL; do
        gridrun -dumprsl "$file" >actual && test_cmp plain actual || return 1
    done
'

test_expect_success 'UTF-16 is refused with how to save it' '
    iconv -t UTF-16 job.rsl >wide.rsl &&
    test_expect_code 125 gridrun wide.rsl 2>err &&
    test_grep "wide.rsl.*save it as UTF-8" err
'

test_expect_success 'a job may be text on the command line, or a file of any name' '
    gridrun -dumprsl "$(tail -n +2 job.rsl)" >actual && test_cmp plain actual &&
    cp job.rsl job.txt &&
    gridrun -dumprsl -globusrsl job.txt >actual && test_cmp plain actual
'

test_expect_success 'an error shows the file, line and column, and the line itself' '
    sed "s/count/cuont/" job.rsl >typo.rsl &&
    test_expect_code 125 gridrun typo.rsl 2>err &&
    cat >expected <<-\EOF &&
	gridrun: typo.rsl:2:38: there is no attribute "cuont"; did you mean count?
	    + (& (resourceManagerContact=north) (cuont=2) (executable=$(HERE)/pi)
	                                         ^
	EOF
    test_cmp expected err
'

test_expect_success 'a missing or endless file is refused' '
    test_expect_code 125 gridrun missing.rsl 2>err &&
    test_grep "cannot read missing.rsl: No such file" err &&
    test_expect_code 125 gridrun -globusrsl /dev/zero 2>err &&
    test_grep "limit of 16 MiB" err
'

test_expect_success 'xRSL takes its files from the submit host and brings them back' '
    cat >job.xrsl <<-\EOF &&
	&("executable"="run.sh")(inputFiles=(mesh "")(table https://example.org/t))
	 (outputFiles=(result ""))(stdout=log)(join=yes)(wallTime="2 hours")
	EOF
    gridrun -dumprsl -hosts north job.xrsl >dump &&
    sed "s|\$(GLOBUSRUN_GASS_URL) # \"$TRASH|\"SUBMIT|" dump >actual &&
    cat >expected <<-\EOF &&
	+
	( &(resource_manager_contact="north")
	   (count=1)
	   (executable="SUBMIT/run.sh")
	   (directory=$(GRIDRUN_JOB_DIRECTORY))
	   (stdout="log")
	   (stderr="log")
	   (file_stage_in=("SUBMIT/mesh" "mesh"))
	   (file_stage_in=("https://example.org/t" "table"))
	   (file_stage_out=("result" "SUBMIT/result"))
	   (file_stage_out=("log" "SUBMIT/log"))
	   (max_wall_time=120)
	)
	EOF
    test_cmp expected actual
'

test_expect_success 'the example in the guide is a job' '
    sed -n "/^& (executable/,/east/p" "$SOURCE_DIR/docs/job-files.md" | gridrun -dumprsl - >dump &&
    test "$(grep -c resource_manager_contact dump)" = 3
'

test_expect_success 'the man page names every attribute' '
    attribute_names >names &&
    test "$(wc -l <names)" -gt 70 &&
    while read -r name; do
        test_grep -w "$name" "$SOURCE_DIR/man/gridrun-rsl.5" || return 1
    done <names
'

test_done
