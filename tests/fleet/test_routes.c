#include "fleet/routes.h"
#include "support.h"

struct example {
	const char *sent, *kept;
};

static void check(void (*redact)(cJSON *body), const struct example *example)
{
	cJSON *body = json(example->sent);

	redact(body);
	assert_json(body, example->kept ? example->kept : example->sent);
}

TEST(a_detail_keeps_only_the_allowlist_in_the_shapes_we_know)
{
	static const struct example cases[] = {
		{ "{'alias':'a','envdAccessToken':'s','newField':'s'}", "{'alias':'a'}" },
		{ "{'Alias':'s','alias\\u0000':'s','*':'s'}", "{}" },
		{ "{'alias':{'token':'s'},'domain':['s'],'network':'s'}", "{}" },
		{ "{'domain':null,'metadata':{'token':[{'a':1}]},'network':null}", NULL },
		{ "{'network':[{'allowOut':['s']},'s']}", "{'network':[]}" },
		{ "{'volumeMounts':[{'name':'v','token':'s'},'s']}",
		  "{'volumeMounts':[{'name':'v'}]}" },
		{ "{'volumeMounts':{'/a':'v','/b':{'name':'w','token':'s'}}}",
		  "{'volumeMounts':{'/a':'v','/b':{'name':'w'}}}" },
		{ "{'network':{'allowOut':['a',{'token':'s'}]}}",
		  "{'network':{'allowOut':['a']}}" },
		{ "{'network':{'egressProxy':{'address':'u:s@s@h:1','password':'s','username':'s'}}"
		  "}",
		  "{'network':{'egressProxy':{'address':'h:1'}}}" },
		{ "{'network':{'egressProxy':{'tls':{'enabled':true,'key':'s','serverName':'h'}}}}",
		  "{'network':{'egressProxy':{'tls':{'enabled':true,'serverName':'h'}}}}" },
		{ "{'envdUnresponsiveAtPause':true,'network':{'egressProxy':{'tls':true}}}", NULL },
		{ "{'network':{'egressProxy':'u:s@h'}}", "{'network':{}}" },
		{ "{'network':{'rules':{'h':[{'transform':{'body':'s','headers':{'A':'s','B':['s']}"
		  "}}]}}}",
		  "{'network':{'rules':{'h':[{'transform':{'headers':{'A':'[redacted]'}}}]}}}" },
	};

	EACH (row, cases)
		check(detail_route.redact, row);
}

TEST(rows_keep_new_fields_but_not_the_secrets_of_a_detail)
{
	static const struct example cases[] = {
		{ "[null,'a',['b'],{'newField':{'a':1}}]", NULL },
		{ "[{'envdAccessToken':'s','envdAccessToken':'s'},{'trafficAccessToken':'s'}]",
		  "[{},{}]" },
		{ "[{'network':{'egressProxy':{'password':'s'}}}]",
		  "[{'network':{'egressProxy':{}}}]" },
	};

	EACH (row, cases)
		check(list_route.redact, row);
}

TEST(a_detail_cut_to_a_row_has_no_field_that_a_listing_lacks)
{
	check(redact_detail_to_row,
	      &(struct example){ "{'domain':'d','lifecycle':{},'network':{},'state':'paused'}",
				 "{'state':'paused'}" });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(a_detail_keeps_only_the_allowlist_in_the_shapes_we_know),
		SEEDED(rows_keep_new_fields_but_not_the_secrets_of_a_detail),
		SEEDED(a_detail_cut_to_a_row_has_no_field_that_a_listing_lacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
