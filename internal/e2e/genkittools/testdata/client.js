import assert from 'node:assert/strict';
import { describe } from 'node:test';

import { remoteAgent } from 'genkit/beta/client';

import { check } from './checks.js';

const connect = (name) => remoteAgent({ url: `${process.env.AGENTS_URL}/${name}` });
const texts = (messages) => messages.map((m) => m.content[0].text);

async function stream(chat, text) {
  const turn = chat.sendStream(text);
  const chunks = [];
  for await (const chunk of turn.stream) chunks.push(chunk);
  return { chunks, reply: await turn.response };
}

for (const name of ['stored', 'stateless']) {
  describe(name, () => {
    const agent = connect(name);

    check('text, state and artifacts are streamed and kept', async () => {
      const chat = agent.chat();
      await chat.send('hello');
      const { chunks, reply } = await stream(chat, 'one two three');
      assert.deepEqual(chunks.map((c) => c.text).filter(Boolean), ['one ', 'two ', 'three']);
      assert.deepEqual(chunks.find((c) => c.custom).custom, { turns: 2 });
      assert.equal(chunks.find((c) => c.artifact).artifact.parts[0].text, 'turn 2');
      assert.equal(reply.finishReason, 'stop');
      assert.deepEqual(chat.state, { turns: 2 });
      assert.deepEqual(chat.artifacts.map((a) => [a.name, a.parts[0].text]), [['log', 'turn 2']]);
      assert.deepEqual(texts(chat.messages), ['hello', 'hello', 'one two three', 'one two three']);
    });

    // Each frame spans many reads, and the client decodes every read by itself.
    check('a long Japanese reply arrives intact', async () => {
      const text = Array(4).fill('長い返事も文字化けしません🙂'.repeat(5000)).join(' ');
      const { chunks, reply } = await stream(agent.chat(), text);
      assert.ok(chunks.at(-1).accumulatedText === text, 'the chunks differ');
      assert.ok(reply.text === text, 'the result differs');
    });

    check('a first turn that changes state and fails can be retried', async () => {
      const chat = agent.chat();
      await assert.rejects(chat.send('fail'), (error) => error.status === 'INTERNAL' && !error.message.includes('database'));
      assert.equal(chat.state?.turns ?? 0, 0, 'the change is rolled back');
      assert.equal((await chat.send('again')).text, 'again');
      assert.deepEqual(chat.state, { turns: 1 });
      assert.deepEqual(texts(chat.messages), ['again', 'again']);
    });

    check('an interrupt is answered', async () => {
      const chat = agent.chat();
      const paused = await chat.send('pay');
      assert.equal(paused.finishReason, 'interrupted');
      assert.deepEqual(paused.interrupts.map((i) => [i.name, i.input]), [['pay', { amount: 5 }]]);
      assert.equal((await chat.resume({ respond: [paused.interrupts[0].respond('declined')] })).text, 'declined');
    });

    check('an interrupt is restarted', async () => {
      const chat = agent.chat();
      const [request] = (await chat.send('pay')).interrupts;
      const reply = await chat.resume({ restart: [{ ...request.restart(), metadata: { resumed: true } }] });
      assert.equal(reply.text, 'paid 5');
    });

    check('keep-alives pass for empty chunks', async () => {
      const turn = agent.chat().sendStream('wait');
      let empty = 0;
      for await (const chunk of turn.stream) if (Object.keys(chunk.raw).length === 0 && ++empty === 2) turn.abort();
      assert.equal((await turn.response).finishReason, 'aborted');
    });

    check('a turn is stopped by closing its connection', async () => {
      const chat = agent.chat();
      await chat.send('hello');
      const turn = chat.sendStream('wait');
      for await (const chunk of turn.stream) if (chunk.artifact) turn.abort();
      assert.equal((await turn.response).finishReason, 'aborted');
      assert.equal((await chat.send('next')).text, 'next');
    });
  });
}

describe('with a store', () => {
  const agent = connect('stored');

  check('a chat is loaded by session or by snapshot', async () => {
    const chat = agent.chat({ sessionId: 'loaded' });
    const first = await chat.send('one');
    await chat.send('two');
    const latest = await agent.loadChat({ sessionId: 'loaded' });
    assert.deepEqual(texts(latest.messages), ['one', 'one', 'two', 'two']);
    assert.deepEqual(latest.artifacts, chat.artifacts);
    assert.deepEqual((await latest.send('three')).state, { turns: 3 });
    const branch = await agent.loadChat({ snapshotId: first.snapshotId });
    assert.deepEqual((await branch.send('other')).state, { turns: 2 });
    await assert.rejects(agent.loadChat({ sessionId: 'unknown' }), /404/);
  });

  check('a detached run completes, and the chat goes on', async () => {
    const chat = agent.chat();
    const snapshot = await (await chat.detach('later')).wait({ intervalMs: 10 });
    assert.equal(snapshot.status, 'completed');
    assert.deepEqual(texts(snapshot.state.messages), ['later', 'later']);
    assert.deepEqual((await chat.send('now')).state, { turns: 2 });
  });

  check('a detached run is aborted, and the chat goes on', async () => {
    const chat = agent.chat();
    const task = await chat.detach('wait');
    assert.equal((await agent.getSnapshot(task.snapshotId)).status, 'pending');
    assert.equal(await task.abort(), 'aborted');
    assert.equal((await task.wait({ intervalMs: 10 })).status, 'aborted');
    assert.equal((await chat.send('next')).text, 'next');
  });

  check('an interrupt is answered once', async () => {
    const { snapshotId, interrupts } = await agent.chat().send('pay');
    const answer = () => agent.chat({ snapshotId }).resume({ respond: [interrupts[0].respond('declined')] });
    await answer();
    await assert.rejects(answer(), { status: 'FAILED_PRECONDITION' });
  });

  check('a refusal has its status', async () => {
    await assert.rejects(agent.chat({ snapshotId: 'unknown' }).send('hello'), /NOT_FOUND|404/);
  });
});
