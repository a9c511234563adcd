#!/bin/bash
test_description='the manual agrees with the programs and the tree'
. "$(dirname "$0")/lib/harness.sh"

pages=("$SOURCE_DIR"/*.md "$SOURCE_DIR"/docs/*.md)

# Print the options that the text on stdin names, without their dashes.
options_in() {
    grep -oE '(^|[][ ,|(])--?[a-zA-Z][a-zA-Z0-9-]*' | sed 's/^[^a-zA-Z]*//' | sort -u
}

# as_html PAGE: on one line.
as_html() {
    mandoc -T html "$SOURCE_DIR/man/$1" | tr -s '\n ' ' '
}

# Keep only the heads of a page's list entries.
entries() {
    grep -oP '<dt.*?</dt>'
}

# marked MACRO: the words on stdin that this mdoc macro marks, without leading dashes.
marked() {
    grep -oP "class=\"$1\">-*\\K[^<]+" | sort -u
}

# table_names FILE: the first member of each row of a C table.
table_names() {
    sed -nE 's/^    \{(\.name = )?"([a-z_]+)", (read|FORM)_.*/\2/p' "$SOURCE_DIR/$1" | sort -u
}

# all_within PART WHOLE: PART has lines, and WHOLE has each of them. Both are sorted.
all_within() {
    test -s "$1" && comm -23 "$1" "$2" >missing && test_must_be_empty missing
}

# all_exist: each line of stdin names a file, and there is at least one.
all_exist() {
    sort -u >paths && test -s paths && xargs -d '\n' ls -d <paths >/dev/null
}

# t0001 shows that every installed command has its page.
for page in "$SOURCE_DIR"/man/*.[18]; do
    page=${page##*/}

    test_expect_success "$page has every option of the help, and lists no other" '
        "${page%.?}" --help >help && options_in <help >offered &&
        as_html "$page" | marked Fl >mentioned && all_within offered mentioned &&
        as_html "$page" | entries | marked Fl >listed && all_within listed offered
    '
done

test_expect_success 'agent.conf.5 lists just the keys that the agent reads' '
    table_names gram/config.c >keys && test -s keys &&
    sed -nE "s/^\.It Cm ([a-z_]+) No = .*/\1/p" "$SOURCE_DIR/man/agent.conf.5" | sort | test_cmp keys -
'

test_expect_success 'gridrun-rsl.5 has just the attributes that gridrun knows' '
    table_names rsl/attributes.c >known && test -s known &&
    as_html gridrun-rsl.5 | marked Ic | test_cmp known -
'

test_expect_success 'gridrun.1 has every member of the report' '
    gridrun --local=2 --report report.json -n 2 true &&
    jq -r "paths | .[] | strings" report.json | sort -u >members &&
    as_html gridrun.1 | marked Va >described && all_within members described
'

test_expect_success 'relative links lead to files' '
    grep -oP "\]\(\K(?!https?:)[^)#]+" "${pages[@]}" | sed -E "s,[^/:]*:([^:]*)$,\1," | all_exist
'

test_expect_success 'so do the source paths that the pages name' '
    folders=$(cd "$SOURCE_DIR" && echo */Makefile.mk bench scripts examples | sed "s,/[^ ]*,,g; s/ /|/g") &&
    grep -ohP "\`\K($folders)/[a-z0-9_./-]*(?=[\` ])" "${pages[@]}" | sed "s,^,$SOURCE_DIR/," | all_exist
'

test_expect_success 'the README links to every page' '
    (cd "$SOURCE_DIR" && ls docs/*.md) >written &&
    grep -oP "\]\(\Kdocs/[^)#]+" "$SOURCE_DIR/README.md" | sort -u >linked &&
    all_within written linked
'

test_expect_success 'each example is used by a test' '
    find "$SOURCE_DIR/examples" -type f -printf "%P\n" | sed "s,^workflows/,," | sort >examples &&
    grep -ohFf examples "$SOURCE_DIR"/tests/t*.t | sort -u >used &&
    all_within examples used
'

test_done
