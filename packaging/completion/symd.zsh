#compdef symctl symd llvm-symbolizer-symd
# Commands and flags come from --help.

local program=${~words[1]} command flag=${words[CURRENT-1]}
local -a choices
local -i separator=${words[(i)--]}

_symd_names() {
    local line
    for line in ${(f)"$($program $1 --format json --limit 100 2>/dev/null)"}; do
        [[ $line =~ "\"$2\": *\"([0-9a-fv-]+)\"" ]] && choices+=($match[1])
    done
}

if [[ $service == symctl ]]; then
    if (( CURRENT > 2 )); then
        command=$words[2]
    elif [[ $PREFIX != -* ]]; then
        choices=(${(f)"$($program --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\)  */\1:/p')"})
        _describe command choices
        return
    fi
fi

if [[ $command == (run|triage) ]] && (( separator < CURRENT )); then
    shift $separator words
    (( CURRENT -= separator ))
    _normal
    return
fi

local -i takes_value=0
if compset -P 1 '--*='; then
    flag=${IPREFIX%=}
    takes_value=1
fi

case "$command $flag" in
('status '(-f|--format)) choices=(text json prometheus) ;;
('show '(-f|--format)) choices=(text json raw) ;;
('export '(-f|--format)) choices=(jsonl sarif junit github markdown html suppressions) ;;
(*' --sanitizer') choices=(address leak thread undefined) ;;
(*' --by') choices=(signature frame) ;;
([a-z]*' '(-f|--format)) choices=(text json) ;;
(*' '(--color|--defer)) choices=(auto always never) ;;
(*' --output-style') choices=(LLVM GNU JSON) ;;
(*' --run') choices=(last) ;;
(*' --group') _symd_names groups signature ;;
(*' --user') _users; return ;;
(*)
    if [[ $PREFIX == -* ]] && (( ! takes_value )); then
        choices=(${(f)"$($program $command --help 2>/dev/null |
            sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\).*/\2/p')"})
    elif [[ $command == catch ]]; then
        choices=(on off status)
    elif [[ $command == stack ]]; then
        _pids
        return
    elif [[ $command == show ]]; then
        _symd_names list id
        _symd_names groups signature
    else
        _files
        return
    fi
    ;;
esac
compadd -a choices
