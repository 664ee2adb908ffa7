import assert from 'node:assert/strict';
import { after, before, describe } from 'node:test';

import { check, conforms, eventually, say } from './checks.js';
import { GenkitStart, schemas } from './cli.js';

const output = (reply) => {
  assert.ifError(reply.error);
  return conforms(schemas.AgentOutputSchema, reply.result);
};

async function readTurn(stream) {
  const chunks = [];
  while (!chunks.at(-1)?.turnEnd) chunks.push(conforms(schemas.AgentStreamChunkSchema, await stream.next()));
  const words = chunks.filter((c) => c.modelChunk).map((c) => c.modelChunk.content[0].text);
  return { chunks, words, end: chunks.at(-1).turnEnd };
}

// Checks the spans of an invocation whose turns were saved as snapshotIds.
const checkTrace = (genkit, traceId, sessionId, snapshotIds) =>
  eventually(async () => {
    const spans = Object.values(schemas.TraceDataSchema.parse(await genkit.query('getTrace', { traceId })).spans);
    const root = spans.find((s) => s.displayName === 'stored');
    assert.equal(root.attributes['genkit:type'], 'action');
    assert.equal(root.attributes['genkit:metadata:subtype'], 'agent');
    assert.equal(root.attributes['genkit:state'], 'success');
    assert.equal(root.attributes['genkit:metadata:agent:sessionId'], sessionId);
    assert.deepEqual(JSON.parse(root.attributes['genkit:init']), { sessionId });
    assert.equal(conforms(schemas.AgentOutputSchema, JSON.parse(root.attributes['genkit:output'])).snapshotId, snapshotIds.at(-1));
    snapshotIds.forEach((id, i) => {
      const turn = spans.find((s) => s.displayName === `runTurn-${i + 1}`);
      assert.equal(turn.parentSpanId, root.spanId);
      assert.equal(turn.attributes['genkit:type'], 'flowStep');
      assert.equal(turn.attributes['genkit:metadata:agent:snapshotId'], id);
      conforms(schemas.AgentInputSchema, JSON.parse(turn.attributes['genkit:input']));
      const state = conforms(schemas.SessionStateSchema, JSON.parse(turn.attributes['genkit:output']).state);
      assert.deepEqual(state.custom, { turns: i + 1 });
      assert.ok(spans.some((s) => s.parentSpanId === turn.spanId), 'the model call is inside the turn');
    });
  });

for (const flags of [[], ['--experimental-reflection-v2']]) {
  describe(['genkit start', ...flags].join(' '), () => {
    const genkit = new GenkitStart();
    before(() => genkit.start(flags, [process.env.APP, process.env.APP_ARGUMENT], '/agent/stateless'));
    after(() => genkit.stop());

    check('list', async () => {
      const actions = await genkit.query('listActions');
      for (const kind of ['agent', 'agent-snapshot', 'agent-wait', 'agent-abort']) {
        const action = actions[`/${kind}/stored`];
        schemas.ActionSchema.parse(action);
        assert.ok(action.inputSchema.properties && action.outputSchema.properties, kind);
      }
      assert.equal(actions['/agent-snapshot/stateless'], undefined);
      assert.equal(actions['/agent/stored'].description, 'Echoes.');
      for (const [name, stateManagement, abortable] of [['stored', 'server', true], ['stateless', 'client', false]]) {
        const { metadata } = actions[`/agent/${name}`];
        assert.equal(metadata.bidi, true);
        const { stateSchema, ...rest } = conforms(schemas.AgentMetadataSchema, metadata.agent);
        assert.deepEqual(rest, { stateManagement, abortable });
        assert.equal(stateSchema.properties.turns.type, 'integer');
      }
    });

    check('run, with and without init', async () => {
      const first = output(await genkit.run('/agent/stored', say('one')));
      const second = output(await genkit.run('/agent/stored', say('two'), { snapshotId: first.snapshotId }));
      assert.equal(second.message.content[0].text, 'two');
      const { result } = await genkit.run('/agent-snapshot/stored', { sessionId: first.sessionId });
      assert.equal(conforms(schemas.SessionSnapshotSchema, result).parentId, first.snapshotId);

      const { state } = output(await genkit.run('/agent/stateless', say('one')));
      assert.deepEqual(output(await genkit.run('/agent/stateless', say('two'), { state })).state.custom, { turns: 2 });
    });

    check('stream and trace', async () => {
      const stream = await genkit.stream('streamAction', { key: '/agent/stored', input: say('a b'), init: { sessionId: 'streamed' } });
      const { words, end } = await readTurn(stream);
      assert.deepEqual(words, ['a ', 'b']);
      const last = await stream.next();
      assert.equal(output(last).snapshotId, end.snapshotId);
      await checkTrace(genkit, last.telemetry.traceId, 'streamed', [end.snapshotId]);
    });

    check('interrupt, detach, abort and wait', async () => {
      assert.equal(output(await genkit.run('/agent/stored', say('pay'))).finishReason, 'interrupted');
      const { snapshotId } = output(await genkit.run('/agent/stored', { ...say('wait'), detach: true }));
      const call = async (kind, schema) => conforms(schema, (await genkit.run(`/agent-${kind}/stored`, { snapshotId })).result).status;
      assert.equal(await call('snapshot', schemas.SessionSnapshotSchema), 'pending');
      assert.equal(await call('abort', schemas.AgentAbortResponseSchema), 'aborted');
      assert.equal(await call('wait', schemas.SessionSnapshotSchema), 'aborted');
    });

    check('the stop button aborts a turn and frees its session', async () => {
      const init = { sessionId: 'stopped' };
      const stream = await genkit.stream('streamAction', { key: '/agent/stored', input: say('wait'), init });
      await stream.next();
      assert.ok((await genkit.post('cancelAction', { traceId: stream.traceId })).ok);
      while (await stream.next());
      assert.equal(output(await genkit.run('/agent/stored', say('next'), init)).finishReason, 'stop');
    });

    check('failures show their cause', async () => {
      const failed = output(await genkit.run('/agent/stored', say('fail')));
      assert.equal(failed.finishReason, 'failed');
      assert.match(failed.error.message, /the database is down/);

      const refused = await genkit.run('/agent/stored', say('one'), { state: {} });
      assert.match(refused.error.message, /state/);
      assert.ok(refused.error.details.traceId, 'the error leads to its trace');
      assert.match((await genkit.run('/agent/stored', { message: 7 })).error.message, /message/);
    });

    if (flags.length === 0) {
      check('flow:run', async () => {
        assert.match(await genkit.command('flow:run', 'ask', '{"text":"hello","sessionId":"cli"}'), /"text": "hello"/);
        const { result } = await genkit.run('/agent-snapshot/stored', { sessionId: 'cli' });
        assert.deepEqual(result.state.custom, { turns: 1 });
      });
      return;
    }

    check('two turns on one connection', async () => {
      const stream = await genkit.stream('streamAction?bidi=true', { key: '/agent/stored', init: { sessionId: 'open' } });
      const { traceId } = stream;
      const ids = [];
      for (const text of ['first', 'second']) {
        assert.ok((await genkit.post('sendBidiInput', { traceId, chunk: say(text) })).ok);
        const { words, end } = await readTurn(stream);
        assert.deepEqual(words, [text]);
        ids.push(end.snapshotId);
      }
      assert.ok((await genkit.post('endBidiInput', { traceId })).ok);
      assert.equal(output(await stream.next()).snapshotId, ids[1]);
      await checkTrace(genkit, traceId, 'open', ids);
    });
  });
}
