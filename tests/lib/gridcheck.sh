# shellcheck shell=bash
# For tests of gridcheck. Source it after harness.sh. Each run leaves its results in ./found.json.

# blames LAYER SITES PATTERN ARGUMENT...: gridcheck fails, names this layer at these sites (joined
# by commas), and its cause or advice matches.
blames() {
    test_expect_code 1 gridcheck --json "${@:4}" >found.json &&
        test_json found.json ".passed == false and .fault.layer == \"$1\"
            and (.fault.sites | join(\",\") | test(\"^$2$\"))
            and (.fault.advice | length > 0)
            and (.fault | .cause + \"; \" + .advice | test(\"$3\"))"
}

# results_are RESULT LAYER...: just these checks had that result, in this order.
results_are() {
    test_json found.json "[.checks[] | select(.result == \"$1\").layer] | join(\" \") == \"${*:2}\""
}
