// Runs "genkit start" offline, and calls the API that the developer UI's pages use.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';

import { eventually, patience } from './checks.js';

const require = createRequire(import.meta.url);
const manifest = require('genkit-cli/package.json');
const cli = join(dirname(require.resolve('genkit-cli/package.json')), manifest.bin.genkit);
const preloads = ['./loopback.cjs', './health.cjs'].flatMap((file) => ['-r', require.resolve(file)]);
const cliArgs = [...preloads, cli, '--non-interactive', '--no-update-notification'];

export const schemas = require('@genkit-ai/tools-common');

// A project and home in one, with analytics off and an empty archive in place of the pages.
function offlineHome() {
  const home = mkdtempSync(join(process.env.HOME, 'project-'));
  const files = {
    'go.mod': 'module project\n',
    '.config/configstore/@genkit-ai/tools-common.json': JSON.stringify({ userSettings: { analyticsOptOut: true } }),
    [`.genkit/assets/${manifest.version}/${manifest.version}.zip`]: Buffer.from('PK\x05\x06'.padEnd(22, '\0')),
  };
  for (const [name, data] of Object.entries(files)) {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), data);
  }
  return home;
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

// The CLI reads this directory before it watches it, and so may miss a file that comes in between.
function announceAgain(home) {
  const dir = join(home, '.genkit', 'runtimes');
  for (const name of existsSync(dir) ? readdirSync(dir) : []) utimesSync(join(dir, name), new Date(), new Date());
}

export class GenkitStart {
  output = '';
  #child;
  #closed;
  #api;
  #project;

  // Resolves once the application has registered the action named by key.
  async start(flags, command, key) {
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => this.stop().finally(() => process.exit(1)));
    // Every port is picked before it is bound, so another process can take it first.
    for (let tries = 5; !(await this.#launch(flags, command, key)); tries--) {
      await this.stop();
      assert.ok(tries > 1, `genkit start kept losing its ports:\n${this.output}`);
    }
  }

  // Resolves to false if a port was taken.
  async #launch(flags, command, key) {
    this.output = '';
    const home = offlineHome();
    const port = await freePort();
    this.#api = `http://127.0.0.1:${port}/api`;
    this.#project = { cwd: home, env: { PATH: process.env.PATH, HOME: home, XDG_CONFIG_HOME: join(home, '.config') } };
    // Detached, it has a process group of its own, so that stop ends the application too.
    const args = [...cliArgs, 'start', '--port', port, ...flags, '--', ...command];
    this.#child = spawn(process.execPath, args, { ...this.#project, detached: true });
    this.#closed = once(this.#child, 'close');
    for (const stream of [this.#child.stdout, this.#child.stderr]) stream.on('data', (data) => (this.output += data));
    return eventually(async () => {
      if (/EADDRINUSE|address already in use/.test(this.output)) return false;
      announceAgain(home);
      assert.ok((await this.query('listActions'))[key]);
      return true;
    }).catch((cause) => {
      throw new Error(`genkit start never listed ${key}:\n${this.output}`, { cause });
    });
  }

  async stop() {
    try {
      process.kill(-this.#child.pid, 'SIGKILL');
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
    await this.#closed;
  }

  // Runs another of the CLI's commands in the same project, and returns what it prints.
  async command(...args) {
    const { stdout, stderr } = await promisify(execFile)(process.execPath, [...cliArgs, ...args], { ...this.#project, timeout: patience });
    return stdout + stderr;
  }

  async query(route, input = {}) {
    const response = await fetch(`${this.#api}/${route}?input=${encodeURIComponent(JSON.stringify(input))}`);
    const body = await response.json();
    assert.ok(response.ok, JSON.stringify(body));
    return body.result.data;
  }

  post(route, body) {
    return fetch(`${this.#api}/${route}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
  }

  async run(key, input, init) {
    return (await this.post('runAction', { key, input, init })).json();
  }

  // Its next gives each chunk, then the result, then undefined.
  async stream(route, body) {
    const response = await this.post(route, body);
    const lines = createInterface({ input: Readable.fromWeb(response.body) })[Symbol.asyncIterator]();
    return {
      traceId: response.headers.get('x-genkit-trace-id'),
      async next() {
        const { value } = await lines.next();
        return value && JSON.parse(value);
      },
    };
  }
}
