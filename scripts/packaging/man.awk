# Turns docs/options.md into the man page, so that the options are described once. It knows only
# the Markdown of that page: headings, code, links, numbered lists and tables of two columns.

function literal(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/~/, "\\(ti", text)
	gsub(/'/, "\\(aq", text)
	return "\\&" text
}

function prose(text,    parts, count, i) {
	gsub(/\[`/, "`", text)
	gsub(/`\]\([^)]*\)/, "`", text)
	count = split(literal(text), parts, "`")
	text = parts[1]
	for (i = 2; i <= count; i++)
		text = text (i % 2 ? "\\fR" : "\\fB") parts[i]
	return text
}

function open_paragraph() {
	if (!in_block)
		print ".PP"
	in_block = 1
}

BEGIN {
	print ".nr HY 0" # no hyphenation, which would break what is to be typed
	print ".TH E2BFS 1 \"\" \"e2bfs " version "\" \"User Commands\"\n.nh\n.ad l"
	print ".SH NAME\ne2bfs \\- mount a team's E2B sandboxes as files"
}

/^## / { print ".SH " toupper(substr($0, 4)); started = 1; next }
!started { next }

/^```/ { print in_code ? ".EE" : ".PP\n.EX"; in_code = !in_code; next }
in_code { print literal($0); next }
/^$/ { in_block = in_table = 0; next }

/^\|-/ { in_table = 1; next }
/^\|/ {
	split($0, cells, / ?\| ?/)
	if (in_table)
		print ".TP\n" prose(cells[2]) "\n" prose(cells[3])
	next
}

/^[0-9]\. / { print ".IP " $1 " 4\n" prose(substr($0, 4)); in_block = 1; next }
{ open_paragraph(); print prose($0) }
