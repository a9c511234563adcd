#!/bin/bash
test_description='every installed command explains itself'
. "$(dirname "$0")/lib/harness.sh"

man=$WORK/gridrun/share/man

test_expect_success 'the commands are installed' '
    install_into "$WORK" &&
    ls gridrun/bin/{gridrun,gridproxy,gridadmin} gridrun/sbin/gridagent
'

for command in "$WORK"/gridrun/{bin,sbin}/*; do
    name=${command##*/}

    test_expect_success "$name has --help and --version, with one dash or two" '
        "$command" --help >help && test_grep "$name" help &&
        "$command" -help | test_cmp help - &&
        "$command" --version >version && test_grep "^$name .*[0-9]+\.[0-9]+" version &&
        "$command" -version | test_cmp version -
    '

    test_expect_success "$name refuses an unknown option, on stderr" '
        test_must_fail "$command" --no-such-option >out 2>err &&
        test_must_be_empty out &&
        test_grep "^$name: .*no-such-option" err
    '

    test_expect_success "$name has a man page" '
        ls "$man"/man[18]/"$name".[18]
    '
done

test_expect_success 'every man page is installed, and passes lint' '
    (cd "$SOURCE_DIR/man" && ls -- *.[1-8]) >written &&
    find "$man" -type f -printf "%f\n" | sort | test_cmp written - &&
    mandoc -T lint -W warning "$man"/*/*
'

test_done
