# fish completion for e2bfs(1)

# Completes a setting both as --a-b and after -o. Its values are "path", "any" or a list of words;
# a switch has none.
function __e2bfs_setting -a name help values
    set -l flag -c e2bfs -l (string replace -a _ - $name) -d $help
    set -l items $name=
    switch "$values"
        case ''
            complete $flag
            set items $name
        case path
            complete $flag -r -F
            complete -c e2bfs -s o -x -a "(__e2bfs_paths $name)"
        case any
            complete $flag -x
        case '*'
            complete $flag -x -a $values
            set items $name=(string split ' ' $values)
    end
    complete -c e2bfs -s o -x -d $help -a "(__e2bfs_items $items)"
end

function __e2bfs_list
    commandline -ct | string replace -r -- '^-o' ''
end

# Prints each argument behind the items that are already in the list.
function __e2bfs_items
    set -l earlier (__e2bfs_list | string match -r '.*,')
    printf '%s\n' "$earlier"$argv
end

function __e2bfs_paths -a name
    set -l typed (__e2bfs_list | string match -r "(?:^|,)$name=([^,]*)\$")
    and __e2bfs_items $name=(__fish_complete_path "$typed[2]")
end

__e2bfs_setting api_url 'The server' any
__e2bfs_setting key_file 'A bare key, .env or e2b config' path
__e2bfs_setting token_file 'A bearer token in place of a key' path
__e2bfs_setting team_id 'The team, for token_file and metrics.tsv' any
__e2bfs_setting ca_file 'The only certificates to trust' path
__e2bfs_setting metadata 'Show only sandboxes with this KEY=VALUE' any
__e2bfs_setting state 'Show only sandboxes in this state' 'running paused all'
__e2bfs_setting template 'Show only sandboxes of this template' any
__e2bfs_setting since 'How far back logs and histories begin' all
__e2bfs_setting api 'The listing route' 'auto v2 v1'
__e2bfs_setting ttl 'How long an answer stays fresh' any
__e2bfs_setting max_stale 'How long to serve old data while the API fails' inf
__e2bfs_setting timeout 'The longest wait while nothing arrives' any
__e2bfs_setting poll 'Refresh this often even when idle' off
__e2bfs_setting files 'Offer the files inside each sandbox as fs/'
__e2bfs_setting allow_wake 'Let fs/ reach sandboxes that traffic could wake'
__e2bfs_setting sandbox_url 'One base URL for all sandboxes' any
__e2bfs_setting ctl 'Offer ctl, with these verbs' 'extend pause resume kill all'
__e2bfs_setting list_live 'List the live files too'
__e2bfs_setting uid 'The owner of every file' any
__e2bfs_setting gid 'The group of every file' any
__e2bfs_setting lazy 'Mount without asking the API first'
__e2bfs_setting allow_other 'Let all users read the mount'
__e2bfs_setting allow_root 'Let root read the mount too'
__e2bfs_setting auto_unmount 'Unmount even if the daemon is killed'
functions -e __e2bfs_setting

complete -c e2bfs -s o -x -d 'Settings, separated by commas'
complete -c e2bfs -s f -l foreground -d 'Stay in the foreground and log to stderr'
complete -c e2bfs -s d -l debug -d 'Log every request too'
complete -c e2bfs -l print-config -d 'Print the settings and their origins'
complete -c e2bfs -s h -l help -d 'Print the help'
complete -c e2bfs -s V -l version -d 'Print the version'
complete -c e2bfs -f -a '(__fish_complete_directories)'
