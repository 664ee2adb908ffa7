-- The tables of turnloop's PostgreSQL store, version 1.
--
-- Text that comes from an application is bytea, because it may hold any bytes. It
-- may also be too long for an index, so rows are found by digests of it.
--
-- UNLOGGED tables hold what a running turn makes many times a second and can do
-- without. They cost no WAL, and are empty after a crash or a failover.

CREATE TABLE turnloop.schema_version (version integer PRIMARY KEY);
INSERT INTO turnloop.schema_version VALUES (1);

-- Numbers sessions, logs, tickets and posts.
CREATE SEQUENCE turnloop.ids;

CREATE TABLE turnloop.sessions (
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
CREATE INDEX ON turnloop.sessions (updated_at, id) WHERE updated_at IS NOT NULL;
CREATE INDEX ON turnloop.sessions (agent_key, updated_at, id) WHERE updated_at IS NOT NULL;
CREATE INDEX ON turnloop.sessions (owner_key, updated_at, id) WHERE updated_at IS NOT NULL;
CREATE INDEX ON turnloop.sessions (updated_at, id) WHERE updated_at IS NOT NULL AND status <> 'idle';
CREATE INDEX ON turnloop.sessions (sweep_at) WHERE sweep_at IS NOT NULL;

CREATE TABLE turnloop.records (
  log      bigint,
  position bigint,
  data     bytea NOT NULL,
  PRIMARY KEY (log, position)
);

CREATE TABLE turnloop.marks (
  session   bigint,
  expires   timestamptz,
  key       bytea, -- See mark_key.
  long_name bytea, -- The name, if the key is only its digest.
  value     bytea NOT NULL,
  PRIMARY KEY (session, key)
);
CREATE INDEX ON turnloop.marks (expires) WHERE expires IS NOT NULL;

-- A post's value is a mark.
CREATE TABLE turnloop.posts (
  session bigint,
  arrival bigint DEFAULT nextval('turnloop.ids'),
  due     timestamptz NOT NULL,
  held    boolean NOT NULL DEFAULT false,
  id      bytea NOT NULL,
  name    bytea NOT NULL,
  label   bytea NOT NULL,
  PRIMARY KEY (session, arrival)
);

-- When to look next at each session that has a post that is not held.
CREATE TABLE turnloop.agenda (
  key       uuid PRIMARY KEY,
  agent_key uuid NOT NULL,
  due       timestamptz NOT NULL
);
CREATE INDEX ON turnloop.agenda (agent_key, due);

-- Detached runs that may need another instance to take them over.
CREATE TABLE turnloop.jobs (
  key         uuid PRIMARY KEY, -- A digest of agent, owner, tag and snapshot ID.
  agent_key   uuid NOT NULL,
  due         timestamptz NOT NULL,
  owner       bytea NOT NULL,
  tag         text NOT NULL,
  snapshot_id bytea NOT NULL
);
CREATE INDEX ON turnloop.jobs (agent_key, due);

-- Those who wait for a lease. Urgent tickets have places below zero.
CREATE UNLOGGED TABLE turnloop.tickets (
  key     uuid,
  token   text,
  place   bigint NOT NULL,
  expires timestamptz NOT NULL,
  PRIMARY KEY (key, token)
);
CREATE INDEX ON turnloop.tickets (expires);

-- The streams of turns.
CREATE UNLOGGED TABLE turnloop.events (
  key     uuid,
  epoch   bigint,
  seq     bigint,
  expires timestamptz NOT NULL,
  data    bytea NOT NULL,
  PRIMARY KEY (key, epoch, seq)
);
CREATE INDEX ON turnloop.events (expires);

-- The sessions whose commits somebody wants to hear of.
CREATE UNLOGGED TABLE turnloop.followed (
  key     uuid PRIMARY KEY,
  expires timestamptz NOT NULL
);
CREATE INDEX ON turnloop.followed (expires);

-- Recent notifications, for instances that cannot LISTEN.
CREATE UNLOGGED TABLE turnloop.wakeups (
  xid     xid8 NOT NULL DEFAULT pg_current_xact_id(),
  expires timestamptz NOT NULL,
  topic   text NOT NULL
);
CREATE INDEX ON turnloop.wakeups (xid);
CREATE INDEX ON turnloop.wakeups (expires);
