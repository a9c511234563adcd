#!/bin/bash
test_description='job files as ARC and Globus users write them: hints, requirements and programs that are inputs'
. "$(dirname "$0")/lib/harness.sh"

# xrsl TEXT [OPTION...]: run it at a local site, with its output in ./out and ./err.
xrsl() {
    echo "& $1" >job.xrsl && gridrun --local "${@:2}" job.xrsl >out 2>err </dev/null
}

# jsdl PROGRAM ELEMENTS
jsdl() {
    echo "<JobDefinition><JobDescription><Application><POSIXApplication><Executable>$1</Executable>
        </POSIXApplication></Application>$2</JobDescription></JobDefinition>" >job.jsdl &&
        gridrun --local job.jsdl >out 2>err </dev/null
}

# staging NAME URI [ELEMENTS]
staging() {
    echo "<DataStaging><FileName>$1</FileName><Source><URI>$2</URI></Source>${3:-}</DataStaging>"
}

echo='(executable = /bin/echo) (arguments = ran)'
to_stdout='$(GLOBUSRUN_GASS_URL)/dev/stdout'

test_expect_success 'set up a script without its execute bit, and a server for it' '
    mkdir -p www/bin && printf "#!/bin/sh\necho fetched\n" | tee www/bin/tool >www/tool &&
    server=$(compile_cached cc "$SOURCE_DIR/tests/programs/file-server.c" -lssl -lcrypto) &&
    start_daemon "$TRASH/http" env -C www "$server" http && await_log "$TRASH/http" "listening on" &&
    http=$(sed -n "s/listening on //p" http.log)
'

test_expect_success 'a hint gets one note, and the job runs' '
    xrsl "$echo (gmlog = logs) (notify = \"be a@example.org\") (disk > 5) (middleware >= arc-6) (rerun = 0)
        (benchmarks = (sum 10 \"1 hour\")) (exclusiveExecution = no) (+ (count = 1) (count = 1))" &&
    test_lines out ran ran && cut -d " " -f 2-5 err >notes &&
    test_lines notes {gmlog,notify,disk,middleware,benchmarks}" has no effect;" &&
    xrsl "$echo (gmlog = logs)" -q && test_must_be_empty err
'

test_expect_success 'so does one in JSDL' '
    jsdl /bin/true "<Resources><IndividualCPUSpeed><Exact>1e9</Exact></IndividualCPUSpeed>
        <FileSystem name=\"TMP\"><DiskSpace/></FileSystem><ExclusiveExecution>false</ExclusiveExecution></Resources>" &&
    cut -d " " -f 2-5 err >notes && test_lines notes "<"{IndividualCPUSpeed,FileSystem}"> has no effect;"
'

test_expect_success 'what could change the result is still refused' '
    test_expect_code 125 xrsl "$echo (runTimeEnvironment = APPS/X)" && test_grep "module load" err &&
    test_expect_code 125 xrsl "$echo (opsys = FC3)" && test_grep "only linux" err &&
    test_expect_code 125 xrsl "$echo (queue != short)" && test_grep "satisfies !=" err
'

test_expect_success 'a bound is met by its value' '
    xrsl "$echo (memory >= 300) (wallTime <= 5) (count >= 2)" -dumprsl && mv out actual &&
    xrsl "$echo (memory = 300) (wallTime = 5) (count = 2)" -dumprsl && test_cmp out actual
'

test_expect_success 'a site runs what asks for Linux and its architecture, and nothing else' '
    xrsl "$echo (opsys = Linux) (architecture = $(uname -m))" && test_lines out ran && test_must_be_empty err &&
    test_expect_code 125 xrsl "$echo (architecture = sparc)" && test_grep "sparc.*this is $(uname -m)" err &&
    xrsl "(executable = /bin/echo) (| (& (architecture = sparc) (arguments = no)) (arguments = yes))" &&
    test_lines out yes &&
    platform() {
        jsdl /bin/true "<Resources><CPUArchitecture><CPUArchitectureName>$2</CPUArchitectureName></CPUArchitecture>
            <OperatingSystem><OperatingSystemType><OperatingSystemName>$1</OperatingSystemName>
            </OperatingSystemType></OperatingSystem></Resources>"
    } &&
    platform LINUX "$(uname -m | sed "s/x86_64/x86/; s/aarch64/arm/")" &&
    test_expect_code 125 platform LINUX mips && test_grep mips err &&
    test_expect_code 125 platform Solaris x86 && test_grep "job.jsdl:.*every site runs Linux" err
'

test_expect_success 'a program that is an input gets its execute bit' '
    xrsl "(executable = tool) (inputFiles = (tool \"$http/tool\"))" && test_lines out fetched &&
    xrsl "(executable = ./tool) (inputFiles = (tool www/tool))" && test_lines out fetched &&
    xrsl "(executable = www/tool)" && test_lines out fetched &&
    jsdl bin/tool "$(staging bin www/bin)" && test_lines out fetched
'

test_expect_success 'so do the executables, and no other file' '
    xrsl "(executable = /bin/sh) (arguments = -c \"./a && ./b && c/tool && test ! -x d\") (executables = a ./b c/tool)
        (inputFiles = (a www/tool) (b \"$http/tool\") (./c/ www/bin) (d www/tool))" &&
    test_lines out fetched fetched fetched && test ! -x www/tool && test ! -x www/bin/tool &&
    test_expect_code 125 xrsl "$echo (inputFiles = (c www/bin)) (executables = cc)" && test_grep "cc. is not an input" err
'

test_expect_success 'options of a file are dropped if they are harmless, and else refused by name' '
    xrsl "(executable = a) (inputFiles = (a \"$http;cache=no;threads=2/tool\" \"cache=no\"))" && test_lines out fetched &&
    test_expect_code 125 xrsl "$echo (outputFiles = (a \"$http;overwrite=no/a\"))" -dumprsl && test_grep overwrite=no err &&
    test_expect_code 125 xrsl "$echo (inputFiles = (a \"\" \"exec=yes\"))" -dumprsl && test_grep "in executables" err
'

test_expect_success 'a file URL may be relative, or name localhost' '
    for uri in file://./www/tool "file://localhost$PWD/www/tool" "file:$PWD/www/tool"; do
        jsdl a "$(staging a "$uri" "<CreationFlag>dontOverwrite</CreationFlag>")" && test_lines out fetched &&
        xrsl "(executable = a) (inputFiles = (a \"$uri\"))" && test_lines out fetched || return
    done &&
    test_expect_code 125 jsdl a "$(staging a file://elsewhere/tool)" && test_grep "cannot use" err
'

test_expect_success 'an output can go to stdout or stderr, after what the ranks print' '
    head -c 9000000 /dev/urandom >large &&
    xrsl "(executable = /bin/sh) (arguments = -c \"echo first; cp $PWD/large a; printf 42 >b\")
        (file_stage_out = (a $to_stdout) (b \$(GLOBUSRUN_GASS_URL)/dev/stderr))" &&
    { echo first && cat large; } | cmp - out && printf 42 | cmp - err
'

test_expect_success 'a detached job keeps it for gridattach, and the site tidies up' '
    make_identity && start_site north &&
    id=$(gridrun --detach -hosts "$(contact north)" --out a=/dev/stdout sh -c "pwd; echo 42 >a") &&
    gridattach "$id" >out && test "$(sed 1d out)" = 42 && wait_until test ! -e "$(head -n 1 out)"
'

test_expect_success 'one that is missing or a folder fails the job' '
    test_expect_code 125 xrsl "$echo (file_stage_out = (a $to_stdout))" && test_grep "cannot stage out .*/a" err &&
    test_expect_code 125 xrsl "(executable = /bin/mkdir) (arguments = a) (file_stage_out = (a $to_stdout))" &&
    test_grep "cannot print .*/a: Is a directory" err
'

test_done
