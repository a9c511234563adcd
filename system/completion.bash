# shellcheck shell=bash
# Completion for gridrun's commands. Options and subcommands come from each one's --help, so they
# are always those of the installed version. Anything else completes as a file's name.

# The ids of the caller's jobs, and those names that the shell needs no quotes for.
_gridrun_jobs() {
    local jobs=${XDG_STATE_HOME:-$HOME/.local/state}/gridrun/jobs

    ls "$jobs"
    find "$jobs" -name status.json -exec sed -n 's/^ *"name": "\([[:alnum:]_.+-]*\)",$/\1/p' {} +
}

_gridrun_words() {
    local program=$1 word=$2 subcommand=()

    case ${program##*/}:$COMP_CWORD:$word in
    gridadmin:1:[!-]* | gridadmin:1: | gridproxy:1:[!-]* | gridproxy:1:)
        "$program" --help | sed -n 's/^Usage: [a-z]* \([a-z][a-z]*\).*/\1/p'
        ;;
    *:*:-*)
        [[ ${program##*/} != grid@(admin|proxy) ]] || subcommand=("${COMP_WORDS[@]:1:COMP_CWORD>1}")
        "$program" "${subcommand[@]}" --help | grep -oE '(^| |\[)--?[a-zA-Z][a-zA-Z-]*' | tr -d ' ['
        ;;
    gridstat:* | gridattach:* | gridcancel:* | gridclean:* | gridfetch:1:* | gridproxy:2:*)
        [[ ${program##*/} == gridproxy && ${COMP_WORDS[1]} != renew ]] || _gridrun_jobs
        ;;
    gridrun:*)
        [[ ${COMP_WORDS[COMP_CWORD - 1]} != ?(-)-again ]] || _gridrun_jobs
        ;;
    esac 2>/dev/null
}

_gridrun() {
    local candidate

    COMPREPLY=()
    while read -r candidate; do
        [[ $candidate != "$2"* ]] || COMPREPLY+=("$candidate")
    done < <(_gridrun_words "$1" "$2" | sort -u)
}

complete -o default -F _gridrun gridadmin gridagent gridattach gridcancel gridcheck gridclean \
    gridfetch gridproxy gridrun gridstat
