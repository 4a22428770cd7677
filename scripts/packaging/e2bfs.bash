# shellcheck shell=bash
# bash completion for e2bfs(1)

_e2bfs_words() {
	mapfile -t COMPREPLY < <(compgen -P "${2-}" -W "$1" -- "$cur")
	[[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
}

_e2bfs_value() {
	case ${1//-/_} in
	key_file | token_file | ca_file) _filedir ;;
	state) _e2bfs_words 'running paused all' ;;
	api) _e2bfs_words 'auto v2 v1' ;;
	ctl) _e2bfs_words 'extend pause resume kill all' ;;
	max_stale) _e2bfs_words inf ;;
	since) _e2bfs_words all ;;
	poll) _e2bfs_words off ;;
	esac
}

_e2bfs() {
	# shellcheck disable=SC2034 # _init_completion sets all four
	local cur prev words cword
	_init_completion -n = || return

	local settings='api_url= key_file= token_file= team_id= ca_file= metadata= state= template=
		since= api= ttl= max_stale= timeout= poll= files allow_wake sandbox_url= ctl= list_live
		uid= gid= lazy allow_other allow_root auto_unmount'
	local name flags='-o -f -d -h -V --foreground --debug --print-config --help --version'
	for name in $settings; do
		flags+=" --${name//_/-}"
	done

	if [[ $prev == -o && ${cur##*,} != *=* ]]; then
		# Readline replaces all that follows the last '='.
		local replaced=${cur##*=}
		cur=${cur##*,}
		_e2bfs_words "$settings" "${replaced%"$cur"}"
	elif [[ $prev == -o || $cur == --*=* ]]; then
		[[ $prev == -o ]] && cur=${cur##*,}
		name=${cur%%=*} cur=${cur#*=}
		_e2bfs_value "${name#--}"
	elif [[ "$flags " == *" $prev= "* ]]; then
		_e2bfs_value "${prev#--}"
	elif [[ $cur == -* ]]; then
		_e2bfs_words "$flags"
	else
		_filedir -d
	fi
}

complete -F _e2bfs e2bfs
