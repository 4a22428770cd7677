#include "sandboxes/readme.h"

/* clang-format off */
static const char readme[] =
	"e2bfs: a team's E2B sandboxes as files. See also: man e2bfs\n"
	"\n"
	"  sandboxes/ID/                  state, template, endAt, metadata.json, ...\n"
	"  sandboxes/ID/fs/               with -o files: the sandbox's own files\n"
	"  sandboxes/ID/ctl               with -o ctl=VERBS: extend, pause, resume, kill\n"
	"  gone/ID/                       those that have ended, by ID for a week\n"
	"  by-state/STATE/ID  by-template/TEMPLATE/ID  by-metadata/KEY/VALUE/ID    links\n"
	"  sandboxes.tsv sandboxes.jsonl  the whole fleet, a line each\n"
	"  events                         changes as they are seen\n"
	"  history.tsv                    the service's record of all that happened\n"
	"  status.json                    the mount's health and its last error\n"
	"\n"
	"Live files cost a request, so ls does not show them; open them by name. They\n"
	"are history.tsv, and in each sandbox: logs history.tsv metrics.json metrics.tsv\n"
	"detail.json (logs is the platform's log, not the programs' output).\n"
	"In a view, grep -r needs the */, or it skips the links and finds nothing.\n"
	"\n"
	"  column -ts \"$(printf '\\t')\" sandboxes.tsv\n"
	"  grep -r alice by-state/running/*/\n"
	"  grep ERROR by-metadata/user/alice/*/logs\n"
	"  jq .cpuUsedPct by-state/running/*/metrics.json\n"
	"  find by-state/running/*/endAt ! -newermt '+5 min'\n"
	"  tail -f history.tsv\n";
/* clang-format on */

int readme_produce(struct tree *tree, const struct source *source, struct demand *demand,
		   struct content **content)
{
	(void)demand;
	if (!source->memo->content) {
		struct buffer text = { 0 };

		buffer_add_string(&text, readme);
		source->memo->content = content_new(&text);
		source->memo->content->modified = tree->mounted;
	}
	*content = source->memo->content;
	return 0;
}
