#!/bin/bash
test_description='bash completes subcommands, options and jobs'
. "$(dirname "$0")/lib/harness.sh"

# offers WORD...: print what is offered for the last of them.
offers() {
    bash -c '. "$SOURCE_DIR/system/completion.bash"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _gridrun "$1" "${*: -1}"
        printf "%s\n" "${COMPREPLY[@]}"' bash "$@" >out
}

test_expect_success 'subcommands' '
    offers gridadmin re && test_lines out resume revoke &&
    offers gridproxy in && test_lines out info init
'

test_expect_success 'options, of a command and of a subcommand' '
    offers gridrun --dry && test_lines out --dry-run &&
    offers gridagent --c && test_lines out --check --config &&
    offers gridadmin drain --r && test_lines out --reason &&
    offers gridadmin jobs --r && test_lines out ""
'

test_expect_success "the caller's jobs" '
    job=$(gridrun --local --detach --name spin-up -n 1 true) && gridstat --wait $job &&
    offers gridcancel ${job:0:8} && test_lines out $job && offers gridclean spin- && test_lines out spin-up &&
    offers gridrun --again spin- && test_lines out spin-up && offers gridrun spin- && test_lines out "" &&
    no_process_left
'

test_done
