CREATE SCHEMA IF NOT EXISTS "frozen_schema";

-- The tables of turnloop's PostgreSQL store, version 1.
--
-- Text that comes from an application is bytea, because it may hold any bytes. It
-- may also be too long for an index, so rows are found by digests of it.
--
-- UNLOGGED tables hold what a running turn makes many times a second and can do
-- without. They cost no WAL, and are empty after a crash or a failover.

CREATE TABLE "frozen_schema".schema_version (version integer PRIMARY KEY);
INSERT INTO "frozen_schema".schema_version VALUES (1);

-- Numbers sessions, logs, tickets and posts.
CREATE SEQUENCE "frozen_schema".ids;

CREATE TABLE "frozen_schema".sessions (
  key           uuid PRIMARY KEY, -- A digest of agent, owner and tag.
  id            bigint NOT NULL,  -- A short name for it in marks and posts.
  agent_key     uuid NOT NULL,
  owner_key     uuid NOT NULL,
  agent         bytea NOT NULL,
  owner         bytea NOT NULL,
  tag           text NOT NULL,

  log           bigint NOT NULL,  -- Names its records. A rewrite makes a new log.
  len           bigint NOT NULL DEFAULT 0,
  session_id    bytea,
  head          bytea,
  updated_at    timestamptz,      -- When the last record was committed; NULL without records.

  token         text,             -- The latest lease, which is live until its deadline.
  deadline      timestamptz NOT NULL DEFAULT '-infinity',
  epoch         bigint NOT NULL DEFAULT 0,
  label         bytea,
  stopped       boolean NOT NULL DEFAULT false,
  released      text,             -- The last token that was given up.
  receipt       uuid,             -- A digest of the last change that released without records.

  idle_ttl      interval,         -- NULL to keep the session for good.
  idle_from     timestamptz,      -- When its last post was removed.
  sweep_at      timestamptz,      -- When sweep should next check whether it can go.
  posts         integer NOT NULL DEFAULT 0,

  status        text NOT NULL DEFAULT '',
  default_title bytea NOT NULL DEFAULT '',
  title         bytea NOT NULL DEFAULT '',
  metadata      bytea NOT NULL DEFAULT ''
) WITH (fillfactor = 70); -- With room in the page, a change to the lease touches no index.
CREATE INDEX ON "frozen_schema".sessions (updated_at, id) WHERE updated_at IS NOT NULL;
CREATE INDEX ON "frozen_schema".sessions (agent_key, updated_at, id) WHERE updated_at IS NOT NULL;
CREATE INDEX ON "frozen_schema".sessions (owner_key, updated_at, id) WHERE updated_at IS NOT NULL;
CREATE INDEX ON "frozen_schema".sessions (updated_at, id) WHERE updated_at IS NOT NULL AND status <> 'idle';
CREATE INDEX ON "frozen_schema".sessions (sweep_at) WHERE sweep_at IS NOT NULL;

CREATE TABLE "frozen_schema".records (
  log      bigint,
  position bigint,
  data     bytea NOT NULL,
  PRIMARY KEY (log, position)
);

CREATE TABLE "frozen_schema".marks (
  session   bigint,
  expires   timestamptz,
  key       bytea, -- See mark_key.
  long_name bytea, -- The name, if the key is only its digest.
  value     bytea NOT NULL,
  PRIMARY KEY (session, key)
);
CREATE INDEX ON "frozen_schema".marks (expires) WHERE expires IS NOT NULL;

-- A post's value is a mark.
CREATE TABLE "frozen_schema".posts (
  session bigint,
  arrival bigint DEFAULT nextval('"frozen_schema".ids'),
  due     timestamptz NOT NULL,
  held    boolean NOT NULL DEFAULT false,
  id      bytea NOT NULL,
  name    bytea NOT NULL,
  label   bytea NOT NULL,
  PRIMARY KEY (session, arrival)
);

-- When to look next at each session that has a post that is not held.
CREATE TABLE "frozen_schema".agenda (
  key       uuid PRIMARY KEY,
  agent_key uuid NOT NULL,
  due       timestamptz NOT NULL
);
CREATE INDEX ON "frozen_schema".agenda (agent_key, due);

-- Detached runs that may need another instance to take them over.
CREATE TABLE "frozen_schema".jobs (
  key         uuid PRIMARY KEY, -- A digest of agent, owner, tag and snapshot ID.
  agent_key   uuid NOT NULL,
  due         timestamptz NOT NULL,
  owner       bytea NOT NULL,
  tag         text NOT NULL,
  snapshot_id bytea NOT NULL
);
CREATE INDEX ON "frozen_schema".jobs (agent_key, due);

-- Those who wait for a lease. Urgent tickets have places below zero.
CREATE UNLOGGED TABLE "frozen_schema".tickets (
  key     uuid,
  token   text,
  place   bigint NOT NULL,
  expires timestamptz NOT NULL,
  PRIMARY KEY (key, token)
);
CREATE INDEX ON "frozen_schema".tickets (expires);

-- The streams of turns.
CREATE UNLOGGED TABLE "frozen_schema".events (
  key     uuid,
  epoch   bigint,
  seq     bigint,
  expires timestamptz NOT NULL,
  data    bytea NOT NULL,
  PRIMARY KEY (key, epoch, seq)
);
CREATE INDEX ON "frozen_schema".events (expires);

-- The sessions whose commits somebody wants to hear of.
CREATE UNLOGGED TABLE "frozen_schema".followed (
  key     uuid PRIMARY KEY,
  expires timestamptz NOT NULL
);
CREATE INDEX ON "frozen_schema".followed (expires);

-- Recent notifications, for instances that cannot LISTEN.
CREATE UNLOGGED TABLE "frozen_schema".wakeups (
  xid     xid8 NOT NULL DEFAULT pg_current_xact_id(),
  expires timestamptz NOT NULL,
  topic   text NOT NULL
);
CREATE INDEX ON "frozen_schema".wakeups (xid);
CREATE INDEX ON "frozen_schema".wakeups (expires);

-- What the store's calls share.
--
-- Each call is one function, and so one transaction and one round trip. A call that
-- writes starts with lock_session, changes a copy of the session's row, and ends with
-- save_session. It reports a refusal as a word, such as LOST, before it writes anything.

CREATE FUNCTION "frozen_schema".digest(p_text bytea) RETURNS uuid
LANGUAGE sql IMMUTABLE AS $$ SELECT encode(substr(sha256(p_text), 1, 16), 'hex')::uuid $$;

-- A NULL never expires. The planner cannot answer this from an index on expires, and
-- so keeps to the primary key.
CREATE FUNCTION "frozen_schema".is_live(p_expires timestamptz, p_now timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$ SELECT coalesce(p_expires > p_now, true) $$;

CREATE FUNCTION "frozen_schema".holds(s "frozen_schema".sessions, p_token text, p_now timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$ SELECT coalesce(s.token = p_token AND s.deadline > p_now, false) $$;

-- When a session with records expires, or NULL for never. From then on every call
-- treats it as gone, whether or not sweep has deleted it.
CREATE FUNCTION "frozen_schema".expiry(s "frozen_schema".sessions) RETURNS timestamptz
LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN s.posts = 0 THEN greatest(s.deadline, s.idle_from) + s.idle_ttl END
$$;

-- Lets this transaction commit without waiting for the disk. It is for leases and
-- hints: a crash may undo them, and a holder whose lease is undone cannot commit.
CREATE FUNCTION "frozen_schema".skip_flush() RETURNS text
LANGUAGE sql AS $$ SELECT set_config('synchronous_commit', 'off', true) $$;

-- Makes the server drop the connection if the client stalls this transaction for about as long as
-- its lease lasts. A frozen or unreachable client would otherwise keep the session locked.
CREATE FUNCTION "frozen_schema".limit_stall(p_lease interval) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  v_milliseconds text := (1000 * least(greatest(extract(epoch FROM p_lease), 1), 60))::integer;
BEGIN
  PERFORM set_config('tcp_user_timeout', v_milliseconds, true), set_config('idle_in_transaction_session_timeout', v_milliseconds, true);
END $$;

CREATE FUNCTION "frozen_schema".erase_session(s "frozen_schema".sessions) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM "frozen_schema".sessions WHERE key = s.key;
  DELETE FROM "frozen_schema".marks WHERE session = s.id;
  -- The stream of a first turn that failed stays for its followers, until it expires.
  IF s.len > 0 THEN
    DELETE FROM "frozen_schema".records WHERE log = s.log;
    DELETE FROM "frozen_schema".events WHERE key = s.key;
  END IF;
  IF s.posts > 0 THEN
    DELETE FROM "frozen_schema".posts WHERE session = s.id;
    DELETE FROM "frozen_schema".agenda WHERE key = s.key;
  END IF;
END $$;

-- Returns the session's row, all NULL if it has none, and keeps other writers out until
-- the transaction ends. An advisory lock needs no row and, unlike a row lock, no WAL.
CREATE FUNCTION "frozen_schema".lock_session(p_key uuid) RETURNS "frozen_schema".sessions
LANGUAGE plpgsql AS $$
DECLARE
  s "frozen_schema".sessions;
BEGIN
  -- At a stricter level, the SELECT below would miss what the lock's last holder wrote.
  IF current_setting('transaction_isolation') <> 'read committed' THEN
    RAISE 'the store needs default_transaction_isolation to be read committed';
  END IF;
  PERFORM pg_advisory_xact_lock(uuid_hash_extended(p_key, 0));
  SELECT * INTO s FROM "frozen_schema".sessions WHERE key = p_key;
  IF "frozen_schema".expiry(s) <= clock_timestamp() THEN
    PERFORM "frozen_schema".erase_session(s);
    s := NULL;
  END IF;
  RETURN s;
END $$;

-- Returns the session's row, which has no records and no lease if it is new.
CREATE FUNCTION "frozen_schema".ensure_session(s "frozen_schema".sessions, p_key uuid, p_agent bytea, p_owner bytea, p_tag text)
RETURNS "frozen_schema".sessions
LANGUAGE plpgsql AS $$
DECLARE
  v_id bigint;
BEGIN
  IF s.key IS NULL THEN
    v_id := nextval('"frozen_schema".ids');
    INSERT INTO "frozen_schema".sessions (key, id, log, agent_key, owner_key, agent, owner, tag)
    VALUES (p_key, v_id, v_id, "frozen_schema".digest(p_agent), "frozen_schema".digest(p_owner), p_agent, p_owner, p_tag)
    RETURNING * INTO s;
  END IF;
  RETURN s;
END $$;

-- Writes the row back. A session without records lasts only as long as its lease, marks
-- and posts, so that a first turn that fails or crashes leaves nothing.
CREATE FUNCTION "frozen_schema".save_session(s "frozen_schema".sessions, p_now timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF s.len = 0 AND s.posts = 0 THEN
    SELECT greatest(s.deadline, max(coalesce(expires, 'infinity'))) INTO s.sweep_at
    FROM "frozen_schema".marks WHERE session = s.id;
    IF s.sweep_at <= p_now THEN
      PERFORM "frozen_schema".erase_session(s);
      RETURN;
    END IF;
  END IF;
  UPDATE "frozen_schema".sessions SET
    log = s.log, len = s.len, session_id = s.session_id, head = s.head, updated_at = s.updated_at,
    token = s.token, deadline = s.deadline, epoch = s.epoch, label = s.label, stopped = s.stopped,
    released = s.released, receipt = s.receipt,
    idle_ttl = s.idle_ttl, idle_from = s.idle_from, sweep_at = s.sweep_at, posts = s.posts,
    status = s.status, default_title = s.default_title
  WHERE key = s.key;
END $$;

-- A mark's key is its name if that is shorter than a digest, so the two cannot collide.
CREATE FUNCTION "frozen_schema".mark_key(p_name bytea) RETURNS bytea
LANGUAGE sql IMMUTABLE AS $$ SELECT CASE WHEN length(p_name) < 32 THEN p_name ELSE sha256(p_name) END $$;

-- Returns NULL for a mark that is absent or expired.
CREATE FUNCTION "frozen_schema".get_mark(p_session bigint, p_name bytea, p_now timestamptz) RETURNS bytea
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT value FROM "frozen_schema".marks
          WHERE session = p_session AND key = "frozen_schema".mark_key(p_name) AND "frozen_schema".is_live(expires, p_now));
END $$;

-- An empty value removes the mark.
CREATE FUNCTION "frozen_schema".set_mark(p_session bigint, p_name bytea, p_value bytea, p_expires timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF p_value = '' THEN
    DELETE FROM "frozen_schema".marks WHERE session = p_session AND key = "frozen_schema".mark_key(p_name);
  ELSE
    INSERT INTO "frozen_schema".marks (session, key, long_name, value, expires)
    VALUES (p_session, "frozen_schema".mark_key(p_name), nullif(p_name, "frozen_schema".mark_key(p_name)), p_value, p_expires)
    ON CONFLICT (session, key) DO UPDATE SET value = excluded.value, expires = excluded.expires;
  END IF;
END $$;

-- Tells every instance to look at a token or a tag again. The channel has the schema's name.
CREATE FUNCTION "frozen_schema".wake(p_topic text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_notify('frozen_schema', p_topic);
  INSERT INTO "frozen_schema".wakeups (topic, expires) VALUES (p_topic, clock_timestamp() + interval '5 seconds');
END $$;

-- Commits that notify go through one lock in the server, so these two notify only if somebody waits.
CREATE FUNCTION "frozen_schema".wake_followers(p_key uuid, p_tag text, p_now timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM "frozen_schema".wake(p_tag) FROM "frozen_schema".followed WHERE key = p_key AND "frozen_schema".is_live(expires, p_now);
END $$;

CREATE FUNCTION "frozen_schema".wake_next_in_line(p_key uuid, p_now timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM "frozen_schema".wake(token) FROM (
    SELECT token FROM "frozen_schema".tickets WHERE key = p_key AND "frozen_schema".is_live(expires, p_now) ORDER BY place LIMIT 1
  ) AS next_in_line;
END $$;

-- Reading a session. A STABLE function sees one snapshot throughout, so it needs no lock.

CREATE TYPE "frozen_schema".answer AS (
  refusal    text,
  granted    boolean,
  epoch      bigint,
  label      bytea,
  remaining  interval,
  stopped    boolean,
  session_id bytea,
  head       bytea,
  len        bigint,
  records    bytea[], -- Newest first.
  marks      bytea[],
  seqs       bigint[],
  events     bytea[],
  more       boolean,
  followed   boolean
);

CREATE FUNCTION "frozen_schema".blank_answer(p_refusal text) RETURNS "frozen_schema".answer
LANGUAGE sql IMMUTABLE AS $$
  SELECT (p_refusal, false, 0, '', '0', false, '', '', 0, NULL, NULL, NULL, NULL, false, false)::"frozen_schema".answer
$$;

-- Returns the session's row, all NULL if it has none or has expired.
CREATE FUNCTION "frozen_schema".find_session(p_key uuid) RETURNS "frozen_schema".sessions
LANGUAGE plpgsql STABLE AS $$
DECLARE
  s "frozen_schema".sessions;
BEGIN
  SELECT * INTO s FROM "frozen_schema".sessions AS stored
  WHERE key = p_key AND "frozen_schema".is_live("frozen_schema".expiry(stored), clock_timestamp());
  RETURN s;
END $$;

-- Answers a store.Query from a row. Records and events each stop after about a megabyte.
-- Refusals: MISSING.
CREATE FUNCTION "frozen_schema".answer_query(
  s "frozen_schema".sessions, p_key uuid, p_now timestamptz,
  p_newest bigint, p_since bigint, p_marks bytea[], p_epoch bigint, p_after bigint
) RETURNS "frozen_schema".answer
LANGUAGE plpgsql STABLE AS $$
DECLARE
  budget CONSTANT integer := 1048576;
  a "frozen_schema".answer := "frozen_schema".blank_answer('');
  v_from bigint := greatest(s.len - p_newest, p_since, 0);
  v_next bigint := s.len;
  v_size bigint := 0;
  v_items bytea[];
  v_seqs bigint[];
  v_name bytea;
  r record;
BEGIN
  IF "frozen_schema".expiry(s) <= p_now THEN
    RETURN a;
  END IF;
  IF s.deadline > p_now THEN
    a.epoch := s.epoch;
    a.label := s.label;
    a.remaining := s.deadline - p_now;
    a.stopped := s.stopped;
  END IF;
  IF s.len > 0 THEN
    a.session_id := s.session_id;
    a.head := s.head;
    a.len := s.len;
  END IF;

  IF v_from < s.len THEN
    FOR r IN SELECT position, data FROM "frozen_schema".records WHERE log = s.log AND position >= v_from ORDER BY position DESC LOOP
      EXIT WHEN v_size >= budget OR r.position <> v_next - 1;
      v_items := array_append(v_items, r.data);
      v_size := v_size + length(r.data);
      v_next := r.position;
    END LOOP;
    IF v_next > v_from AND v_size < budget THEN
      RETURN "frozen_schema".blank_answer('MISSING');
    END IF;
    a.records := v_items;
  END IF;

  v_items := NULL;
  FOREACH v_name IN ARRAY p_marks LOOP
    v_items := array_append(v_items, "frozen_schema".get_mark(s.id, v_name, p_now));
  END LOOP;
  a.marks := v_items;

  IF p_epoch <> 0 THEN
    v_items := NULL;
    v_size := 0;
    FOR r IN SELECT seq, data FROM "frozen_schema".events
             WHERE key = p_key AND epoch = p_epoch AND seq > p_after AND "frozen_schema".is_live(expires, p_now) ORDER BY seq LOOP
      a.more := v_size >= budget;
      EXIT WHEN a.more;
      v_seqs := array_append(v_seqs, r.seq);
      v_items := array_append(v_items, r.data);
      v_size := v_size + length(r.data) + 64;
    END LOOP;
    a.seqs := v_seqs;
    a.events := v_items;
  END IF;
  RETURN a;
END $$;

-- Asks for a session's wake-ups. It asks for a little longer, so that reads in quick succession write nothing.
CREATE FUNCTION "frozen_schema".follow(p_key uuid, p_for interval) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  v_now timestamptz := clock_timestamp();
BEGIN
  -- Whoever may not write still gets an answer, and then only polls.
  IF current_setting('transaction_read_only')::boolean OR NOT has_table_privilege('"frozen_schema".followed', 'INSERT') THEN
    RETURN;
  END IF;
  IF EXISTS (SELECT FROM "frozen_schema".followed WHERE key = p_key AND "frozen_schema".is_live(expires, v_now + p_for)) THEN
    RETURN;
  END IF;
  -- With the lock, a commit either shows in the read that comes next or sees this row.
  PERFORM "frozen_schema".skip_flush(), "frozen_schema".lock_session(p_key), "frozen_schema".limit_stall(p_for);
  INSERT INTO "frozen_schema".followed AS f VALUES (p_key, v_now + p_for + least(p_for / 4, '1 second'))
  ON CONFLICT (key) DO UPDATE SET expires = greatest(f.expires, excluded.expires);
END $$;

CREATE FUNCTION "frozen_schema".read(
  p_key uuid, p_follow interval, p_newest bigint, p_since bigint, p_marks bytea[], p_epoch bigint, p_after bigint
) RETURNS "frozen_schema".answer
LANGUAGE plpgsql AS $$
BEGIN
  IF p_follow > '0' THEN
    PERFORM "frozen_schema".follow(p_key, p_follow);
  END IF;
  -- One statement, so that the row and the rest come from one snapshot.
  RETURN (SELECT "frozen_schema".answer_query((SELECT s FROM "frozen_schema".sessions AS s WHERE key = p_key),
                                       p_key, clock_timestamp(), p_newest, p_since, p_marks, p_epoch, p_after));
END $$;

CREATE FUNCTION "frozen_schema".scan(p_key uuid, p_from bigint, p_to bigint) RETURNS SETOF bytea
LANGUAGE plpgsql STABLE AS $$
DECLARE
  s "frozen_schema".sessions := "frozen_schema".find_session(p_key);
BEGIN
  RETURN QUERY SELECT data FROM "frozen_schema".records
  WHERE log = s.log AND position >= p_from AND position < p_to ORDER BY position;
END $$;

CREATE FUNCTION "frozen_schema".list_marks(p_key uuid) RETURNS TABLE (mark_name bytea, mark_value bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  s "frozen_schema".sessions := "frozen_schema".find_session(p_key);
BEGIN
  RETURN QUERY SELECT coalesce(long_name, key), value FROM "frozen_schema".marks
  WHERE session = s.id AND "frozen_schema".is_live(expires, clock_timestamp());
END $$;

-- Returns the present snapshot, and the topics that it shows and an earlier one, p_seen, did not.
CREATE FUNCTION "frozen_schema".wakeups_since(p_seen text, OUT seen text, OUT topics text[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
  v_seen pg_snapshot := p_seen;
BEGIN
  SELECT pg_current_snapshot(), array_agg(DISTINCT topic) INTO seen, topics FROM "frozen_schema".wakeups
  WHERE xid >= pg_snapshot_xmin(v_seen) AND NOT pg_visible_in_snapshot(xid, v_seen);
END $$;

-- Leases, and the line of tickets that wait for them.

-- Takes or refreshes a ticket, and reports whether there was room for it.
CREATE FUNCTION "frozen_schema".take_ticket(
  p_key uuid, p_token text, p_now timestamptz, p_ttl interval, p_queue bigint, p_urgent boolean
) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  v_place bigint;
  v_waiting bigint;
BEGIN
  SELECT min(place) FILTER (WHERE token = p_token), count(*) INTO v_place, v_waiting
  FROM "frozen_schema".tickets WHERE key = p_key AND "frozen_schema".is_live(expires, p_now);
  IF v_place IS NULL AND NOT p_urgent AND v_waiting >= p_queue THEN
    RETURN false;
  END IF;
  IF v_place IS NULL OR (p_urgent AND v_place > 0) THEN
    v_place := nextval('"frozen_schema".ids') - CASE WHEN p_urgent THEN 1::bigint << 62 ELSE 0 END;
  END IF;
  INSERT INTO "frozen_schema".tickets VALUES (p_key, p_token, v_place, p_now + p_ttl)
  ON CONFLICT (key, token) DO UPDATE SET place = excluded.place, expires = excluded.expires;
  RETURN true;
END $$;

-- Refusals: FULL, MISSING.
CREATE FUNCTION "frozen_schema".acquire(
  p_key uuid, p_agent bytea, p_owner bytea, p_tag text,
  p_token text, p_ttl interval, p_label bytea, p_queue bigint, p_urgent boolean,
  p_follow interval, p_newest bigint, p_since bigint, p_marks bytea[], p_epoch bigint, p_after bigint
) RETURNS "frozen_schema".answer
LANGUAGE plpgsql AS $$
DECLARE
  s "frozen_schema".sessions := "frozen_schema".lock_session(p_key);
  v_now timestamptz := clock_timestamp();
  v_granted boolean := "frozen_schema".holds(s, p_token, v_now);
  v_first "frozen_schema".tickets;
  a "frozen_schema".answer;
BEGIN
  PERFORM "frozen_schema".skip_flush();
  IF v_granted THEN
    s.deadline := greatest(s.deadline, v_now + p_ttl);
  -- A copy of a bid that arrives after its release would hold a lease that nobody renews or ends.
  ELSIF s.released IS DISTINCT FROM p_token THEN
    IF s.key IS NULL OR s.deadline <= v_now THEN
      SELECT * INTO v_first FROM "frozen_schema".tickets
      WHERE key = p_key AND "frozen_schema".is_live(expires, v_now) ORDER BY place LIMIT 1;
      v_granted := v_first.token IS NULL OR v_first.token = p_token OR (p_urgent AND v_first.place > 0);
      IF NOT v_granted THEN
        PERFORM "frozen_schema".wake(v_first.token); -- Nobody has told it, if a lease or a ticket merely lapsed.
      END IF;
    END IF;

    IF v_granted THEN
      s := "frozen_schema".ensure_session(s, p_key, p_agent, p_owner, p_tag);
      s.token := p_token;
      s.deadline := v_now + p_ttl;
      s.label := p_label;
      s.stopped := false;
      -- The clock keeps epochs rising when the session's row was deleted in between.
      s.epoch := greatest(s.epoch + 1, (extract(epoch FROM v_now) * 1000000)::bigint);
      IF v_first.token IS NOT NULL THEN
        DELETE FROM "frozen_schema".tickets WHERE key = p_key AND token = p_token;
      END IF;
    ELSIF p_queue > 0 THEN
      IF NOT "frozen_schema".take_ticket(p_key, p_token, v_now, p_ttl, p_queue, p_urgent) THEN
        RETURN "frozen_schema".blank_answer('FULL');
      END IF;
    END IF;
  END IF;

  IF p_follow > '0' THEN
    PERFORM "frozen_schema".follow(p_key, p_follow);
  END IF;
  a := "frozen_schema".answer_query(s, p_key, v_now, CASE WHEN v_granted THEN p_newest ELSE 0 END, p_since, p_marks, p_epoch, p_after);
  IF v_granted AND a.refusal = '' THEN
    PERFORM "frozen_schema".save_session(s, v_now);
    a.granted := true;
    a.followed := EXISTS (SELECT FROM "frozen_schema".followed WHERE key = p_key AND "frozen_schema".is_live(expires, v_now));
  END IF;
  -- The answer is sent before the transaction ends, and a large one has to wait for the client.
  IF pg_column_size(a) > 8192 THEN
    PERFORM "frozen_schema".limit_stall(p_ttl);
  END IF;
  RETURN a;
END $$;

-- Returns whether the holder was asked to stop, or NULL if the lease is lost.
CREATE FUNCTION "frozen_schema".renew(p_key uuid, p_token text, p_ttl interval) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  s "frozen_schema".sessions := "frozen_schema".lock_session(p_key);
  v_now timestamptz := clock_timestamp();
BEGIN
  IF NOT "frozen_schema".holds(s, p_token, v_now) THEN
    RETURN NULL;
  END IF;
  s.deadline := v_now + p_ttl;
  PERFORM "frozen_schema".skip_flush(), "frozen_schema".save_session(s, v_now);
  RETURN s.stopped;
END $$;

CREATE FUNCTION "frozen_schema".release(p_key uuid, p_token text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  s "frozen_schema".sessions := "frozen_schema".lock_session(p_key);
  v_now timestamptz := clock_timestamp();
BEGIN
  PERFORM "frozen_schema".skip_flush();
  DELETE FROM "frozen_schema".tickets WHERE key = p_key AND token = p_token;
  IF "frozen_schema".holds(s, p_token, v_now) THEN
    s.token := NULL;
    s.deadline := v_now;
    PERFORM "frozen_schema".wake_followers(p_key, s.tag, v_now);
  END IF;
  IF s.key IS NOT NULL THEN
    s.released := p_token;
    PERFORM "frozen_schema".save_session(s, v_now);
  END IF;
  IF s.key IS NULL OR s.deadline <= v_now THEN
    PERFORM "frozen_schema".wake_next_in_line(p_key, v_now);
  END IF;
END $$;

CREATE FUNCTION "frozen_schema".stop(p_key uuid, p_epoch bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  s "frozen_schema".sessions := "frozen_schema".lock_session(p_key);
  v_now timestamptz := clock_timestamp();
BEGIN
  IF s.epoch = p_epoch AND s.deadline > v_now THEN
    s.stopped := true;
    PERFORM "frozen_schema".save_session(s, v_now), "frozen_schema".wake(s.token);
  END IF;
END $$;

-- Posts. One arrives as a JSON object with id, name, label and value in base64, delay in
-- microseconds, and held.

CREATE FUNCTION "frozen_schema".post_text(p_post jsonb, p_field text) RETURNS bytea
LANGUAGE sql IMMUTABLE AS $$ SELECT decode(p_post ->> p_field, 'base64') $$;

CREATE FUNCTION "frozen_schema".post_due(p_post jsonb, p_now timestamptz) RETURNS timestamptz
LANGUAGE sql STABLE AS $$ SELECT p_now + (p_post ->> 'delay')::bigint * interval '1 microsecond' $$;

CREATE FUNCTION "frozen_schema".has_post(p_session bigint, p_id bytea) RETURNS boolean
LANGUAGE sql STABLE AS $$ SELECT EXISTS (SELECT FROM "frozen_schema".posts WHERE session = p_session AND id = p_id) $$;

-- Removes a post with its value. Returns its label, or NULL if it is not there.
CREATE FUNCTION "frozen_schema".drop_post(p_session bigint, p_id bytea) RETURNS bytea
LANGUAGE plpgsql AS $$
DECLARE
  v_label bytea;
BEGIN
  DELETE FROM "frozen_schema".posts WHERE session = p_session AND id = p_id RETURNING label INTO v_label;
  IF FOUND THEN
    PERFORM "frozen_schema".set_mark(p_session, 'post/'::bytea || p_id, '', NULL);
  END IF;
  RETURN v_label;
END $$;

CREATE FUNCTION "frozen_schema".add_post(p_session bigint, p_post jsonb, p_now timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  v_id bytea := "frozen_schema".post_text(p_post, 'id');
  v_name bytea := "frozen_schema".post_text(p_post, 'name');
BEGIN
  IF "frozen_schema".has_post(p_session, v_id) THEN
    RETURN;
  END IF;
  PERFORM "frozen_schema".drop_post(p_session, id) FROM "frozen_schema".posts WHERE session = p_session AND name = v_name AND name <> '';
  INSERT INTO "frozen_schema".posts (session, id, name, label, due)
  VALUES (p_session, v_id, v_name, "frozen_schema".post_text(p_post, 'label'), "frozen_schema".post_due(p_post, p_now));
  PERFORM "frozen_schema".set_mark(p_session, 'post/'::bytea || v_id, "frozen_schema".post_text(p_post, 'value'), NULL);
END $$;

-- Ends each change to a session's posts. It updates the agenda, and returns the row to save.
CREATE FUNCTION "frozen_schema".recount_posts(s "frozen_schema".sessions, p_now timestamptz) RETURNS "frozen_schema".sessions
LANGUAGE plpgsql AS $$
DECLARE
  v_had integer := s.posts;
  v_due timestamptz;
BEGIN
  SELECT count(*), min(due) FILTER (WHERE NOT held) INTO s.posts, v_due FROM "frozen_schema".posts WHERE session = s.id;
  IF v_due IS NULL THEN
    DELETE FROM "frozen_schema".agenda WHERE key = s.key;
  ELSE
    INSERT INTO "frozen_schema".agenda VALUES (s.key, s.agent_key, v_due) ON CONFLICT (key) DO UPDATE SET due = excluded.due;
  END IF;
  IF v_had > 0 AND s.posts = 0 THEN
    s.idle_from := p_now;
    s.sweep_at := p_now + s.idle_ttl;
  END IF;
  RETURN s;
END $$;

-- Applies a store.PostChange, which may be NULL, and returns the row to save.
CREATE FUNCTION "frozen_schema".change_posts(s "frozen_schema".sessions, p_end_holds boolean, p_change jsonb, p_now timestamptz)
RETURNS "frozen_schema".sessions
LANGUAGE plpgsql AS $$
DECLARE
  v_post jsonb;
BEGIN
  UPDATE "frozen_schema".posts SET held = false WHERE session = s.id AND held AND p_end_holds;
  IF NOT FOUND AND p_change IS NULL THEN
    RETURN s;
  END IF;
  FOR v_post IN SELECT jsonb_array_elements(p_change -> 'update') LOOP
    UPDATE "frozen_schema".posts SET
      label = "frozen_schema".post_text(v_post, 'label'),
      held = (v_post -> 'held')::boolean,
      due = greatest(due, nullif("frozen_schema".post_due(v_post, p_now), p_now))
    WHERE session = s.id AND id = "frozen_schema".post_text(v_post, 'id');
  END LOOP;
  PERFORM "frozen_schema".drop_post(s.id, "frozen_schema".post_text(post, 'id')) FROM jsonb_array_elements(p_change -> 'remove') AS post;
  PERFORM "frozen_schema".add_post(s.id, post, p_now) FROM jsonb_array_elements(p_change -> 'add') AS post;
  RETURN "frozen_schema".recount_posts(s, p_now);
END $$;

-- Refusals: NO_SESSION, TOO_MANY_POSTS.
CREATE FUNCTION "frozen_schema".save_post(
  p_key uuid, p_agent bytea, p_owner bytea, p_tag text, p_post jsonb, p_limit bigint, p_start boolean,
  p_receipt bytea, p_value bytea, p_ttl interval, OUT refusal text, OUT earlier bytea
)
LANGUAGE plpgsql AS $$
DECLARE
  s "frozen_schema".sessions := "frozen_schema".lock_session(p_key);
  v_now timestamptz := clock_timestamp();
BEGIN
  refusal := '';
  earlier := "frozen_schema".get_mark(s.id, p_receipt, v_now);
  IF earlier IS NOT NULL THEN
    PERFORM "frozen_schema".save_session(s, v_now); -- See confirm.
  ELSIF NOT p_start AND (s.len > 0 OR s.deadline > v_now OR s.posts > 0) IS NOT TRUE THEN
    refusal := 'NO_SESSION';
  ELSIF NOT "frozen_schema".has_post(s.id, "frozen_schema".post_text(p_post, 'id')) AND p_limit <= (
    SELECT count(*) FROM "frozen_schema".posts WHERE session = s.id AND (name = '' OR name <> "frozen_schema".post_text(p_post, 'name'))
  ) THEN
    refusal := 'TOO_MANY_POSTS';
  ELSE
    s := "frozen_schema".ensure_session(s, p_key, p_agent, p_owner, p_tag);
    PERFORM "frozen_schema".add_post(s.id, p_post, v_now), "frozen_schema".set_mark(s.id, p_receipt, p_value, v_now + p_ttl);
    PERFORM "frozen_schema".save_session("frozen_schema".recount_posts(s, v_now), v_now);
  END IF;
END $$;

-- Returns the post's label, or NULL if it is not there.
CREATE FUNCTION "frozen_schema".remove_post(p_key uuid, p_id bytea) RETURNS bytea
LANGUAGE plpgsql AS $$
DECLARE
  s "frozen_schema".sessions := "frozen_schema".lock_session(p_key);
  v_now timestamptz := clock_timestamp();
  v_label bytea := "frozen_schema".drop_post(s.id, p_id);
BEGIN
  IF v_label IS NOT NULL THEN
    PERFORM "frozen_schema".save_session("frozen_schema".recount_posts(s, v_now), v_now);
  END IF;
  RETURN v_label;
END $$;

-- Commits, rewrites and removals.

CREATE FUNCTION "frozen_schema".add_event(s "frozen_schema".sessions, p_seq bigint, p_data bytea, p_expires timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "frozen_schema".events SELECT s.key, s.epoch, p_seq, p_expires, p_data
  WHERE NOT EXISTS (SELECT FROM "frozen_schema".events WHERE key = s.key AND epoch = s.epoch AND seq >= p_seq);
END $$;

-- Commits a change that has only an event. It writes to no logged table.
-- Refusals: LOST.
CREATE FUNCTION "frozen_schema".emit(p_key uuid, p_token text, p_seq bigint, p_data bytea, p_ttl interval) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  s "frozen_schema".sessions := "frozen_schema".lock_session(p_key);
  v_now timestamptz := clock_timestamp();
BEGIN
  IF NOT "frozen_schema".holds(s, p_token, v_now) THEN
    RETURN 'LOST';
  END IF;
  PERFORM "frozen_schema".skip_flush(), "frozen_schema".add_event(s, p_seq, p_data, v_now + p_ttl), "frozen_schema".wake_followers(p_key, s.tag, v_now);
  RETURN '';
END $$;

CREATE FUNCTION "frozen_schema".add_records(p_log bigint, p_at bigint, p_records bytea[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO "frozen_schema".records SELECT p_log, p_at + n - 1, data FROM unnest(p_records) WITH ORDINALITY AS r (data, n);
END $$;

-- Applies a store.Change. An empty token forces it.
-- Refusals: LOST, CONFLICT, POST_GONE.
CREATE FUNCTION "frozen_schema".commit(
  p_key uuid, p_agent bytea, p_owner bytea, p_tag text, p_token text, p_release boolean, p_label bytea,
  p_at bigint, p_records bytea[], p_session_id bytea, p_head bytea, p_idle_ttl interval, p_status text, p_title bytea,
  p_names bytea[], p_values bytea[], p_ttls interval[], p_posts jsonb, p_seq bigint, p_data bytea, p_event_ttl interval
) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  s "frozen_schema".sessions := "frozen_schema".lock_session(p_key);
  v_now timestamptz := clock_timestamp();
  v_count integer := cardinality(p_records);
  v_force boolean := p_token = '';
  v_repeat boolean;
  v_receipt uuid;
BEGIN
  -- A repeat knows its own success by its first record or, if it ended the lease without one, by the receipt.
  IF v_count > 0 AND p_at < s.len THEN
    SELECT data = p_records[1] INTO v_repeat FROM "frozen_schema".records WHERE log = s.log AND position = p_at;
  ELSIF v_count = 0 AND p_release THEN
    v_receipt := "frozen_schema".digest(textsend((p_token, p_names, p_values, p_posts, p_seq, p_data)::text));
    v_repeat := s.receipt = v_receipt AND NOT "frozen_schema".holds(s, p_token, v_now);
  END IF;
  IF v_repeat THEN
    PERFORM "frozen_schema".save_session(s, v_now); -- See confirm.
    RETURN '';
  ELSIF NOT v_force AND NOT "frozen_schema".holds(s, p_token, v_now) THEN
    RETURN 'LOST';
  ELSIF v_count > 0 AND p_at <> coalesce(s.len, 0) THEN
    RETURN 'CONFLICT';
  ELSIF p_posts IS NOT NULL THEN
    PERFORM FROM jsonb_array_elements(p_posts -> 'update') AS post WHERE NOT "frozen_schema".has_post(s.id, "frozen_schema".post_text(post, 'id'));
    IF FOUND THEN
      RETURN 'POST_GONE';
    END IF;
  END IF;

  s := "frozen_schema".ensure_session(s, p_key, p_agent, p_owner, p_tag);
  IF v_count > 0 THEN
    PERFORM "frozen_schema".add_records(s.log, p_at, p_records);
    s.len := s.len + v_count;
    s.session_id := p_session_id;
    s.head := p_head;
    s.updated_at := v_now;
    s.idle_ttl := nullif(p_idle_ttl, '0');
    s.sweep_at := v_now + s.idle_ttl;
    s.status := p_status;
    IF p_title <> '' THEN
      s.default_title := p_title;
    END IF;
  ELSIF p_status <> '' AND s.len > 0 THEN
    s.status := p_status;
  END IF;
  FOR i IN 1 .. cardinality(p_names) LOOP
    PERFORM "frozen_schema".set_mark(s.id, p_names[i], p_values[i], v_now + nullif(p_ttls[i], '0'));
  END LOOP;
  IF s.posts > 0 OR p_posts IS NOT NULL THEN
    s := "frozen_schema".change_posts(s, v_count + cardinality(p_names) > 0, p_posts, v_now);
  END IF;
  IF p_seq > 0 AND s.deadline > v_now THEN
    PERFORM "frozen_schema".add_event(s, p_seq, p_data, v_now + p_event_ttl);
  END IF;

  IF p_release OR v_force THEN
    IF v_force AND s.deadline > v_now THEN
      PERFORM "frozen_schema".wake(s.token);
    END IF;
    s.released := coalesce(s.token, s.released);
    s.receipt := coalesce(v_receipt, s.receipt);
    s.token := NULL;
    s.deadline := v_now;
    s.label := NULL;
    PERFORM "frozen_schema".wake_next_in_line(p_key, v_now);
  ELSIF p_label <> '' THEN
    s.label := p_label;
  END IF;
  PERFORM "frozen_schema".save_session(s, v_now), "frozen_schema".wake_followers(p_key, p_tag, v_now);
  RETURN '';
END $$;

-- Reports whether a mark has this value. A commit whose wait for a synchronous standby was
-- cut short is visible all the same, so this writes too: its own wait covers all earlier ones.
CREATE FUNCTION "frozen_schema".confirm(p_key uuid, p_name bytea, p_value bytea) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  s "frozen_schema".sessions := "frozen_schema".lock_session(p_key);
  v_now timestamptz := clock_timestamp();
BEGIN
  IF "frozen_schema".get_mark(s.id, p_name, v_now) IS DISTINCT FROM p_value THEN
    RETURN false;
  END IF;
  PERFORM "frozen_schema".save_session(s, v_now);
  RETURN true;
END $$;

-- Ends a store.Rewrite, whose transaction has already added the records of the new log.
-- Refusals: LOST.
CREATE FUNCTION "frozen_schema".swap_log(
  p_key uuid, p_token text, p_log bigint, p_len bigint, p_session_id bytea, p_head bytea,
  p_names bytea[], p_values bytea[], p_edited bytea[], p_from bytea[], p_to bytea[],
  p_title_from bytea, p_title_to bytea, p_metadata_from bytea, p_metadata_to bytea
) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  s "frozen_schema".sessions := "frozen_schema".lock_session(p_key);
  v_now timestamptz := clock_timestamp();
  r record;
BEGIN
  PERFORM "frozen_schema".limit_stall(greatest(s.deadline, v_now) - v_now);
  IF NOT "frozen_schema".holds(s, p_token, v_now) THEN
    RETURN 'LOST';
  END IF;
  DELETE FROM "frozen_schema".records WHERE log = s.log;
  DELETE FROM "frozen_schema".events WHERE key = p_key;
  PERFORM "frozen_schema".set_mark(s.id, name, value, NULL) FROM unnest(p_names, p_values) AS m (name, value);
  FOR r IN SELECT * FROM unnest(p_edited, p_from, p_to) AS e (name, was, becomes) LOOP
    UPDATE "frozen_schema".marks SET value = r.becomes WHERE session = s.id AND key = "frozen_schema".mark_key(r.name) AND value = r.was;
  END LOOP;
  -- No caller can see an expired mark, so none can take text out of it.
  DELETE FROM "frozen_schema".marks WHERE session = s.id AND NOT "frozen_schema".is_live(expires, v_now);
  UPDATE "frozen_schema".sessions SET
    title = CASE WHEN title = p_title_from THEN p_title_to ELSE title END,
    metadata = CASE WHEN metadata = p_metadata_from THEN p_metadata_to ELSE metadata END
  WHERE key = p_key;

  s.log := p_log;
  s.len := p_len;
  s.session_id := p_session_id;
  s.head := p_head;
  s.updated_at := coalesce(s.updated_at, v_now);
  s.status := ''; -- Both come from the records, and are worked out again.
  s.default_title := '';
  s.deadline := s.deadline + (clock_timestamp() - v_now); -- The lock has kept the holder from renewing.
  PERFORM "frozen_schema".save_session(s, v_now), "frozen_schema".wake_followers(p_key, s.tag, v_now);
  RETURN '';
END $$;

-- Applies a store.Amendment, whose texts are NULL to leave them, and reports whether there is a session.
CREATE FUNCTION "frozen_schema".amend(
  p_key uuid, p_default_title bytea, p_title bytea, p_metadata bytea, p_status text, p_at bigint
) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  s "frozen_schema".sessions := "frozen_schema".lock_session(p_key);
BEGIN
  UPDATE "frozen_schema".sessions SET
    default_title = coalesce(p_default_title, default_title),
    title = coalesce(p_title, title),
    metadata = coalesce(p_metadata, metadata),
    status = CASE WHEN status = '' AND len = p_at THEN p_status ELSE status END
  WHERE key = p_key AND (s.len > 0 OR s.deadline > clock_timestamp());
  RETURN FOUND;
END $$;

-- Removes all of a session, wakes all who hold, await or follow it, and reports whether there was one.
CREATE FUNCTION "frozen_schema".delete_session(p_key uuid, p_tag text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  s "frozen_schema".sessions := "frozen_schema".lock_session(p_key);
  v_now timestamptz := clock_timestamp();
BEGIN
  IF s.deadline > v_now THEN
    PERFORM "frozen_schema".wake(s.token);
  END IF;
  PERFORM "frozen_schema".wake(token) FROM "frozen_schema".tickets WHERE key = p_key;
  PERFORM "frozen_schema".wake_followers(p_key, p_tag, v_now), "frozen_schema".erase_session(s);
  DELETE FROM "frozen_schema".tickets WHERE key = p_key;
  DELETE FROM "frozen_schema".events WHERE key = p_key;
  RETURN s.key IS NOT NULL;
END $$;

-- Deletes a batch of what has expired, and reports whether more may be left. The store
-- runs it about once a second while it is busy. It skips whatever another call has locked.
CREATE FUNCTION "frozen_schema".sweep() RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  batch CONSTANT integer := 1000; -- Rows of each kind.
  v_now timestamptz := clock_timestamp();
  v_rows bigint := 0;
  v_more boolean;
  v_key uuid;
  v_table text;
  s "frozen_schema".sessions;
BEGIN
  -- With one sweep at a time, two cannot wait for each other's rows.
  IF NOT pg_try_advisory_xact_lock(hashtextextended('sweep "frozen_schema".sessions', 0)) THEN
    RETURN false;
  END IF;
  FOR v_key IN SELECT key FROM "frozen_schema".sessions WHERE sweep_at <= v_now ORDER BY sweep_at LIMIT batch LOOP
    EXIT WHEN v_rows >= batch;
    CONTINUE WHEN NOT pg_try_advisory_xact_lock(uuid_hash_extended(v_key, 0));
    SELECT * INTO s FROM "frozen_schema".sessions WHERE key = v_key;
    CONTINUE WHEN NOT FOUND;
    v_rows := v_rows + 25; -- Each session takes a lock, of which the server has few.
    s.sweep_at := "frozen_schema".expiry(s);
    IF s.sweep_at <= v_now THEN
      PERFORM "frozen_schema".erase_session(s);
      v_rows := v_rows + s.len;
    ELSE
      PERFORM "frozen_schema".save_session(s, v_now);
    END IF;
  END LOOP;
  v_more := v_rows >= batch;

  FOREACH v_table IN ARRAY ARRAY['marks', 'events', 'tickets', 'followed', 'wakeups'] LOOP
    EXECUTE format('DELETE FROM "frozen_schema".%1$I WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM "frozen_schema".%1$I WHERE expires <= $1 ORDER BY expires LIMIT $2 FOR UPDATE SKIP LOCKED))', v_table)
    USING v_now, batch;
    GET DIAGNOSTICS v_rows = ROW_COUNT;
    v_more := v_more OR v_rows = batch;
  END LOOP;
  RETURN v_more;
END $$;

-- A connection keeps the plans of these functions, and a plan made while a table was empty
-- would read all of it once it has filled. So they always take the index.
DO $$
DECLARE
  v_name text;
BEGIN
  FOREACH v_name IN ARRAY ARRAY[
    'acquire', 'amend', 'commit', 'confirm', 'delete_session', 'emit', 'list_marks', 'read', 'release',
    'remove_post', 'renew', 'save_post', 'scan', 'stop', 'swap_log', 'sweep', 'wakeups_since'
  ] LOOP
    EXECUTE format('ALTER FUNCTION "frozen_schema".%I SET enable_seqscan = off SET enable_bitmapscan = off
      SET plan_cache_mode = force_generic_plan SET jit = off', v_name);
  END LOOP;
END $$;
