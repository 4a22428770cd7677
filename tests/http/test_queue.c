/* The queue against a server on loopback, which the tests play by hand. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "http/queue.h"
#include "support.h"

#define TIMEOUT (SECOND / 2)
#define STREAM_SIZE ((size_t)32 << 20)

static struct {
	struct queue *queue;
	struct service service;
	struct budget budget;
	struct lane lane;
	int listener, port;

	struct request *request; /* NULL once it has ended */
	struct reply reply;
	size_t received;
	unsigned attempts;
	bool reader_is_away;
	void (*after_piece)(void);
} the;

static void decode(const struct request *request, struct reply *reply)
{
	(void)request;
	reply->limits_one_object = strcmp(reply->response->body.data, "one") == 0;
	if (reply->status >= 400)
		fault_set(&reply->fault, EIO, "%s", reply->response->body.data);
}

static void on_reply(void *context, struct reply *reply, nanos now)
{
	(void)context, (void)now;
	the.reply = *reply;
	the.request = NULL;
}

static char byte_at(size_t offset)
{
	return (char)(offset % 101);
}

static void on_data(void *context, const struct http_response *response, const char *data,
		    size_t size, nanos now)
{
	(void)context, (void)now;
	assert_int_equal(response->status, 200);
	assert_true(http_header_number(response, "Content-Length") > 0);
	assert_false(the.request->paused);
	assert_int_equal(data[0], byte_at(the.received));
	the.received += size;
	if (the.after_piece)
		the.after_piece();
}

static uint64_t rewind_stream(void *context, struct request *request)
{
	(void)context, (void)request;
	the.attempts++;
	return the.received;
}

static bool is_awaited(void *context)
{
	(void)context;
	return !the.reader_is_away;
}

static int set_up(void **state)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	struct fault fault;

	(void)state;
	memset(&the, 0, sizeof(the));
	setenv("no_proxy", "*", 1);
	the.queue = queue_new(NULL, &fault);
	the.service = (struct service){ "the server", .decode = decode, .budget = &the.budget };
	the.budget = (struct budget){ "the server", .requests = 1000, .window = SECOND };
	the.lane = (struct lane){ &the.service, .limit = 4, .ceiling = 4 };
	the.listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	if (bind(the.listener, &address, size) || getsockname(the.listener, &address, &size))
		return -1;
	the.port = ntohs(address.sin_port);
	return listen(the.listener, 8);
}

static int tear_down(void **state)
{
	(void)state;
	queue_cancel(the.request);
	queue_free(the.queue);
	return close(the.listener);
}

static void ask(const char *body, nanos timeout)
{
	static const struct stream_handler stream = { rewind_stream, on_data, is_awaited };
	struct request request = {
		.lane = &the.lane,
		.http.method = "POST",
		.http.url = xformat("http://127.0.0.1:%d/", the.port),
		.http.body = xstrdup(body),
		.timeout = timeout,
		.handler = { .on_reply = on_reply },
		.stream = &stream,
	};

	the.request = queue_add(the.queue, &request, clock_now());
}

static void turn(void)
{
	queue_wait(the.queue, NULL, 0, clock_now() + MILLISECOND, clock_now());
	queue_run(the.queue, clock_now());
}

/* Sends the head of a reply to the next request, and returns its connection; or -1 if the request
 * has ended instead. */
static int answer(int status, const char *headers, size_t size)
{
	char request[1024];
	int peer = -1;

	while (the.request && (peer = accept4(the.listener, NULL, NULL, SOCK_NONBLOCK)) < 0)
		turn();
	while (the.request && read(peer, request, sizeof(request)) < 0)
		turn();
	if (peer >= 0)
		dprintf(peer, "HTTP/1.1 %d X\r\n%sConnection: close\r\nContent-Length: %zu\r\n\r\n",
			status, headers, size);
	return peer;
}

/* Returns how many attempts were made. */
static unsigned refuse_every_attempt(int status, const char *headers, const char *text)
{
	unsigned attempts = 0;

	for (int peer; (peer = answer(status, headers, strlen(text))) >= 0; attempts++) {
		dprintf(peer, "%s", text);
		close(peer);
	}
	return attempts;
}

/* Returns how many bytes the connection took. */
static size_t send_part(int peer, size_t offset, size_t end)
{
	char data[1 << 16];
	size_t size = MIN(sizeof(data), end - offset);

	for (size_t i = 0; i < size; i++)
		data[i] = byte_at(offset + i);
	ssize_t sent = send(peer, data, size, MSG_NOSIGNAL);

	turn();
	return (size_t)MAX(sent, 0);
}

static void pause_stream(void)
{
	queue_pause(the.request, true);
}

static void cancel_stream(void)
{
	queue_cancel(the.request);
	the.request = NULL;
}

TEST(a_paused_stream_holds_the_server_back_outlasts_timeout_and_loses_nothing)
{
	size_t sent = 0;

	the.after_piece = pause_stream;
	ask("", TIMEOUT);
	int peer = answer(200, "", STREAM_SIZE);

	for (nanos end = clock_now() + 2 * TIMEOUT; clock_now() < end;)
		sent += send_part(peer, sent, STREAM_SIZE);
	assert_in_range(the.received, 1, 16 << 10);
	assert_in_range(sent, 1, STREAM_SIZE / 2);

	the.after_piece = NULL;
	queue_pause(the.request, false);
	while (the.request)
		sent += send_part(peer, sent, STREAM_SIZE);
	assert_int_equal(the.reply.fault.code, 0);
	assert_int_equal(the.received, STREAM_SIZE);
	close(peer);
}

TEST(a_stream_ends_only_after_the_pieces_that_a_pause_held_back)
{
	the.after_piece = pause_stream;
	ask("", 10 * SECOND);
	int peer = answer(200, "", 40000);

	assert_int_equal(send_part(peer, 0, 40000), 40000);
	close(peer);
	for (int i = 0; the.request; i++) {
		if (i % 5 == 4)
			queue_pause(the.request, false);
		turn();
	}
	assert_int_equal(the.reply.fault.code, 0);
	assert_int_equal(the.received, 40000);
}

TEST(a_stream_that_breaks_goes_on_once_its_reader_is_back)
{
	the.reader_is_away = true;
	ask("", TIMEOUT);
	int peer = answer(200, "", 2000);

	send_part(peer, 0, 1000);
	close(peer);
	for (nanos end = clock_now() + 2 * TIMEOUT; clock_now() < end;)
		turn();
	assert_int_equal(the.attempts, 1);

	queue_pause(the.request, false);
	peer = answer(200, "", 1000);
	send_part(peer, 1000, 2000);
	while (the.request)
		turn();
	assert_int_equal(the.reply.fault.code, 0);
	assert_int_equal(the.received, 2000);
	close(peer);
}

TEST(a_wait_for_the_budget_does_not_count_toward_the_timeout)
{
	nanos began = clock_now();

	the.budget.window = 4 * TIMEOUT;
	while (budget_send_time(&the.budget, RANK_NORMAL) < began + 2 * TIMEOUT)
		budget_spend(&the.budget, began);
	ask("", TIMEOUT);
	assert_int_equal(refuse_every_attempt(404, "", "no such file"), 1);
	assert_string_equal(the.reply.fault.message, "no such file");
	assert_true(the.reply.asked >= began + 2 * TIMEOUT);
}

TEST(a_stream_may_be_cancelled_from_its_own_piece)
{
	the.after_piece = cancel_stream;
	ask("", 10 * SECOND);
	int peer = answer(200, "", 60000);

	send_part(peer, 0, 60000);
	while (the.request)
		turn();
	turn();
	assert_in_range(the.received, 1, 16 << 10);
	assert_int_equal(the.lane.in_flight, 0);
	close(peer);
}

TEST(an_error_is_collected_and_not_streamed)
{
	ask("", 10 * SECOND);
	assert_int_equal(refuse_every_attempt(404, "", "no such file"), 1);
	assert_string_equal(the.reply.fault.message, "no such file");
	assert_int_equal(the.received, 0);
}

TEST(a_request_that_keeps_failing_loses_its_own_retries_and_no_others)
{
	ask("first", TIMEOUT);
	assert_true(refuse_every_attempt(503, "", "") > 1);
	ask("first", TIMEOUT);
	assert_int_equal(refuse_every_attempt(503, "", ""), 1);
	ask("second", TIMEOUT);
	assert_true(refuse_every_attempt(503, "", "") > 1);
}

TEST(a_429_closes_the_lane_unless_it_concerns_one_object)
{
	const char *headers = "Retry-After: 300\r\nShould-Retry: false\r\n";

	ask("", 10 * SECOND);
	refuse_every_attempt(429, headers, "one");
	assert_true(throttle_send_time(&the.lane.throttle, true) <= clock_now());
	ask("", 10 * SECOND);
	refuse_every_attempt(429, headers, "all");
	assert_true(throttle_is_closed(&the.lane.throttle, clock_now()));
}

#define SERVED(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SERVED(a_paused_stream_holds_the_server_back_outlasts_timeout_and_loses_nothing),
		SERVED(a_stream_ends_only_after_the_pieces_that_a_pause_held_back),
		SERVED(a_stream_that_breaks_goes_on_once_its_reader_is_back),
		SERVED(a_wait_for_the_budget_does_not_count_toward_the_timeout),
		SERVED(a_stream_may_be_cancelled_from_its_own_piece),
		SERVED(an_error_is_collected_and_not_streamed),
		SERVED(a_request_that_keeps_failing_loses_its_own_retries_and_no_others),
		SERVED(a_429_closes_the_lane_unless_it_concerns_one_object),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
