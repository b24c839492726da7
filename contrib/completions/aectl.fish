# Completion of aectl for fish. "aectl complete" knows the commands, flags and jobs.

function __aectl_complete
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l typed (commandline --cut-at-cursor --current-token | string unescape)
    set -l offers (aectl complete $words[2..] "$typed" 2>/dev/null)
    if test "$offers[1]" = :path
        set -l flag (string match --regex -- '^--[^=]*=' "$typed")
        set -l path (string replace --regex -- '^--[^=]*=' '' "$typed")
        string join -- \n "$flag"(__fish_complete_path "$path")
    else
        string join -- \n $offers
    end
end

complete --command aectl --no-files --arguments '(__aectl_complete)'
