#include "vfs/hooks.h"

void hooks_prepare(const struct tree *tree, nanos now)
{
	for (size_t i = 0; i < tree->instances.count; i++) {
		const struct instance *instance = &tree->instances.items[i];

		if (instance->component->prepare)
			instance->component->prepare(instance->state, now);
	}
}

nanos hooks_run(const struct tree *tree, nanos now)
{
	nanos wake = FOREVER;

	for (size_t i = 0; i < tree->instances.count; i++) {
		const struct instance *instance = &tree->instances.items[i];

		if (!instance->component->run)
			continue;
		nanos again = instance->component->run(instance->state, now);

		wake = MIN(wake, again);
	}
	return wake;
}

void hooks_reload(const struct tree *tree)
{
	for (size_t i = 0; i < tree->instances.count; i++) {
		const struct instance *instance = &tree->instances.items[i];

		if (instance->component->reload)
			instance->component->reload(instance->state);
	}
}

int hooks_check_access(const struct tree *tree, struct fault *fault)
{
	for (size_t i = 0; i < tree->instances.count; i++) {
		const struct instance *instance = &tree->instances.items[i];

		if (!instance->component->check_access)
			continue;
		int answer = instance->component->check_access(instance->state, fault);

		if (answer)
			return answer;
	}
	return 0;
}

bool hooks_is_busy(const struct tree *tree)
{
	for (size_t i = 0; i < tree->instances.count; i++) {
		const struct instance *instance = &tree->instances.items[i];

		if (instance->component->is_busy && instance->component->is_busy(instance->state))
			return true;
	}
	return false;
}
