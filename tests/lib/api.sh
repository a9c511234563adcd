# shellcheck shell=bash
# A site's HTTP API, through curl. Tests that need it read this after harness.sh.

# Who asks, and whom. In the lab, set API_VIA=submit and API_ADDRESS=s0:2119.
API_VIA='command'
API_ADDRESS=

# api_curl PATH [CURL-OPTION...]
api_curl() {
    "$API_VIA" curl -sS --noproxy '*' --max-time 30 --path-as-is --globoff \
        --cert "$X509_USER_PROXY" --capath "$X509_CERT_DIR" "${@:2}" "https://$API_ADDRESS$1"
}

# api STATUS METHOD PATH [BODY]: the answer, which is left in ./answer, has this status.
api() {
    local status body=()
    [ $# -lt 4 ] || body=(--data-binary "$4")
    api_curl "$3" -X "$2" "${body[@]}" -w '%{stderr}%{http_code}' >answer 2>status
    status=$(cat status)
    [ "$status" = "$1" ] && return
    echo "$2 $3 gave $status, not $1: $(cat answer)" >&2
    return 1
}

# shell_job TEXT [COUNT]: print the body of a job that runs this shell text.
shell_job() {
    jq -n --arg text "$1" --argjson count "${2:-1}" \
        '{subjobs: [{$count, executable: "sh", arguments: ["-c", $text]}]}'
}

# api_submit TEXT [COUNT]: submit such a job, and set $job to its name.
api_submit() {
    api 200 POST /v1/jobs "$(shell_job "$@")" && job=$(jq -r .id answer)
}

# job_is STATE [JOB]
job_is() {
    api 200 GET "/v1/jobs/${2:-$job}" && [ "$(jq -r .state answer)" = "$1" ]
}

# api_start TEXT [COUNT]: submit it, and wait until it runs.
api_start() {
    api_submit "$@" && wait_until job_is running
}

# api_cancel [JOB]: and wait until it has ended.
api_cancel() {
    api 200 DELETE "/v1/jobs/${1:-$job}" && wait_until job_is failed "$@"
}

# reload_site NAME: and wait until the agent has taken the new settings.
reload_site() {
    local before
    before=$(grep -c ' reloaded ' "$WORK/$1/agent.log")
    kill -HUP "$(cat "$WORK/$1/agent.pid")" && wait_until has_reloaded "$1" $((before + 1))
}

has_reloaded() {
    (($(grep -c ' reloaded ' "$WORK/$1/agent.log") >= $2))
}

# logged NAME PATTERN
logged() {
    await_log "$WORK/$1/agent" "$2"
}
