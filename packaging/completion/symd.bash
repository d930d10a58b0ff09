# Completion for symctl, symd and llvm-symbolizer-symd. Commands and flags come from --help.

_symd_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

# Offers the values of a flag. Fails if the flag has no fixed ones.
_symd_offer_values() {
    case $1 in
    'status -f' | 'status --format') _symd_offer -W 'text json prometheus' ;;
    'show -f' | 'show --format') _symd_offer -W 'text json raw' ;;
    'export -f' | 'export --format') _symd_offer -W 'jsonl sarif junit github markdown html suppressions' ;;
    *' --sanitizer') _symd_offer -W 'address leak thread undefined' ;;
    *' --by') _symd_offer -W 'signature frame' ;;
    [a-z]*' -f' | *' --format') _symd_offer -W 'text json' ;;
    *' --color' | *' --defer') _symd_offer -W 'auto always never' ;;
    *' --output-style') _symd_offer -W 'LLVM GNU JSON' ;;
    *' --run') _symd_offer -W last ;;
    *' --user') _symd_offer -u ;;
    *' --group') _symd_offer -W "$(_symd_names groups signature)" ;;
    *) return 1 ;;
    esac
}

_symd_names() {
    "$program" "$1" --format json --limit 100 2>/dev/null |
        sed -n "s/.*\"$2\": *\"\([0-9a-fv-]*\)\".*/\1/p"
}

_symd() {
    local program=${1/#\~/$HOME} current=$2 previous=$3 command='' position
    COMPREPLY=()
    # The shell splits --flag=value into three words.
    [[ $current == = ]] && current=''
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}

    if [[ ${program##*/} == symctl ]]; then
        if ((COMP_CWORD > 1)); then
            command=${COMP_WORDS[1]}
        elif [[ $current != -* ]]; then
            _symd_offer -W "$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')"
            return
        fi
    fi

    for ((position = 2; position < COMP_CWORD; position++)); do
        [[ ($command == run || $command == triage) && ${COMP_WORDS[position]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((position + 1))
        elif ((position + 1 == COMP_CWORD)); then
            _symd_offer -c
        fi
        return
    done

    _symd_offer_values "$command $previous" && return
    if [[ $current == -* ]]; then
        _symd_offer -W "$("$program" ${command:+"$command"} --help 2>/dev/null |
            sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\).*/\2/p')"
    elif [[ $command == catch ]]; then
        _symd_offer -W 'on off status'
    elif [[ $command == stack ]]; then
        _symd_offer -W "$(cd /proc && echo [0-9]*)"
    elif [[ $command == show ]]; then
        _symd_offer -W "$(_symd_names list id; _symd_names groups signature)"
    fi
}

complete -o default -F _symd symctl symd llvm-symbolizer-symd
