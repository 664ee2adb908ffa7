import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

// Long, since it matters only to a check that has failed.
export const patience = 120_000;

export const check = (name, fn) => test(name, { timeout: patience }, fn);

export const say = (text) => ({ message: { role: 'user', content: [{ text }] } });

// Polls until fn stops throwing, for what Genkit's tools give no signal of.
export async function eventually(fn) {
  const deadline = Date.now() + patience / 2;
  for (;;) {
    try {
      return await fn();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(50);
    }
  }
}

// Zod drops fields that a schema lacks, so a value must also come back whole.
export function conforms(schema, value) {
  assert.deepEqual(schema.parse(value), value);
  return value;
}
