# Completion of hotfeed's command line for bash 4 and newer.
# shellcheck shell=bash

# Takes a kind with its words, and the start of the word to complete.
_hotfeed_offer() {
    case $1 in
    choice* | action*) mapfile -t COMPREPLY < <(compgen -W "${1#* }" -- "$2") ;;
    # Readline's own completion of paths knows how to quote them.
    file) compopt -o default ;;
    directory) compopt -o dirnames ;;
    program)
        compopt -o default
        [[ $2 == */* ]] || mapfile -t COMPREPLY < <(compgen -c -- "$2")
        ;;
    esac
}

_hotfeed() {
    local -A options
    local operands command='' pending='' has_ended='' word i
    COMPREPLY=()
    _hotfeed_look_up ''
    for ((i = 1; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        # bash splits words at = and :, so what follows one of them is still an option's value.
        if [[ $word == [=:] ]]; then
            pending=${pending:-nothing}
        elif [[ $pending ]]; then
            pending=
        elif [[ ! $has_ended && $word == -- ]]; then
            has_ended=yes
        elif [[ ! $has_ended && $word == -?* ]]; then
            [[ ${options[$word]-flag} == flag ]] || pending=${options[$word]}
        elif [[ $operands == action* ]]; then
            command+=${command:+ }$word
            _hotfeed_look_up "$command"
        elif [[ $operands == program ]]; then
            operands=file has_ended=yes
        fi
    done
    if [[ $pending ]]; then
        _hotfeed_offer "$pending" "$2"
    elif [[ ! $has_ended && $2 == -* ]]; then
        _hotfeed_offer "choice ${!options[*]}" "$2"
    else
        _hotfeed_offer "$operands" "$2"
    fi
}

complete -F _hotfeed hotfeed
