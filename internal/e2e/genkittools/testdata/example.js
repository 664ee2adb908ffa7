import assert from 'node:assert/strict';

import { remoteAgent } from 'genkit/beta/client';

import { check, conforms, eventually, say } from './checks.js';
import { GenkitStart, schemas } from './cli.js';

check('a refund that is asked for in the developer UI is approved over HTTP', async (t) => {
  const genkit = new GenkitStart();
  t.after(() => genkit.stop());
  await genkit.start([], [process.env.APP, '-addr', '127.0.0.1:0'], '/agent/support');
  const url = await eventually(() => genkit.output.match(/http:\S+\/agents\/support/)[0]);

  const paused = conforms(schemas.AgentOutputSchema, (await genkit.run('/agent/support', say('Refund order 42'))).result);
  assert.equal(paused.finishReason, 'interrupted');

  const chat = await remoteAgent({ url }).loadChat({ sessionId: paused.sessionId });
  const { toolRequest } = chat.messages.at(-1).content[0];
  const reply = await chat.resume({ restart: [{ toolRequest, metadata: { resumed: true } }] });
  assert.equal(reply.text, 'Order 42 has been refunded.');
});
