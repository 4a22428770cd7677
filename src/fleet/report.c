#include "fleet/report.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

void reports_add(struct reports *reports, const struct report *report)
{
	sandbox_ref(report->sandbox);
	VECTOR_PUSH(reports, *report);
}

void reports_clear(struct reports *reports)
{
	for (size_t i = 0; i < reports->count; i++)
		sandbox_unref(reports->items[i].sandbox);
	free(reports->items);
	*reports = (struct reports){ 0 };
}

/* Of one sandbox's reports, the one that counts goes last. Pages that were asked for together have
 * no order in time, so among those a row beats an absence, and a later run beats an earlier one. */
static int compare_reports(const void *a, const void *b)
{
	const struct report *left = a, *right = b;
	int by_id = strcmp(left->sandbox->id, right->sandbox->id);

	if (by_id)
		return by_id;
	if (left->asked != right->asked)
		return COMPARE(left->asked, right->asked);
	if (left->presence != right->presence)
		return COMPARE(left->presence, right->presence);
	return COMPARE(sandbox_start_micros(left->sandbox), sandbox_start_micros(right->sandbox));
}

static bool is_superseded(const struct reports *sorted, size_t place)
{
	if (place + 1 == sorted->count)
		return false;
	return strcmp(sorted->items[place].sandbox->id, sorted->items[place + 1].sandbox->id) == 0;
}

void reports_keep_latest(struct reports *reports)
{
	size_t count = 0;

	VECTOR_SORT(reports, compare_reports);
	for (size_t i = 0; i < reports->count; i++) {
		if (is_superseded(reports, i))
			sandbox_unref(reports->items[i].sandbox);
		else
			reports->items[count++] = reports->items[i];
	}
	reports->count = count;
}
