#compdef e2bfs

local setting
local -a settings flags

settings=(
	'api_url[the server]:URL: '
	'key_file[a bare key, .env or e2b config]:file:_files'
	'token_file[a bearer token in place of a key]:file:_files'
	'team_id[the team, for token_file and metrics.tsv]:team ID: '
	'ca_file[the only certificates to trust]:file:_files'
	'*metadata[show only sandboxes with this metadata]:KEY=VALUE: '
	'*state[show only sandboxes in this state]:state:(running paused all)'
	'*template[show only sandboxes of this template]:alias or templateID: '
	'since[how far back logs and histories begin]:duration:(all)'
	'api[the listing route]:version:(auto v2 v1)'
	'ttl[how long an answer stays fresh]:duration: '
	'max_stale[how long to serve old data while the API fails]:duration:(inf)'
	'timeout[the longest wait while nothing arrives]:duration: '
	'poll[refresh this often even when idle]:duration:(off)'
	'files[offer the files inside each sandbox as fs/]'
	'allow_wake[let fs/ reach sandboxes that traffic could wake]'
	'sandbox_url[one base URL for all sandboxes]:URL: '
	'*ctl[offer ctl, with these verbs]:verb:(extend pause resume kill all)'
	'list_live[list the live files too]'
	'uid[the owner of every file]:number: '
	'gid[the group of every file]:number: '
	'lazy[mount without asking the API first]'
	'allow_other[let all users read the mount]'
	'allow_root[let root read the mount too]'
	'auto_unmount[unmount even if the daemon is killed]'
)

# Each setting is a flag too: *a_b[help]:value becomes *--a-b=[help]:value.
for setting in $settings; do
	local name=${${setting%%\[*}#\*}
	flags+=("${(M)setting#\*}--${name//_/-}${${(M)setting:#*\]:*}:+=}[${setting#*\[}")
done

_e2bfs_settings() {
	_values -s , setting $settings
}

_arguments -s -S $flags \
	'*-o+[settings, separated by commas]:setting:_e2bfs_settings' \
	'(-f --foreground)'{-f,--foreground}'[stay in the foreground and log to stderr]' \
	'(-d --debug)'{-d,--debug}'[log every request too]' \
	'--print-config[print the settings and their origins]' \
	'(- :)'{-h,--help}'[print the help]' \
	'(- :)'{-V,--version}'[print the version]' \
	':source or mount point:_files -/' \
	'::mount point:_files -/'
