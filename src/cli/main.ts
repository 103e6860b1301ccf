#!/usr/bin/env node
import { runProgram } from './program.js';
import { passToSystemSync } from './system-sync.js';

// A reader that has gone, such as `head`, must not end a run halfway.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

const args = process.argv.slice(2);
const status = await runProgram(args, (commands) => passToSystemSync(args, commands));

// A request that was left behind on a signal could keep the process alive until its timeout.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((flushed) => stream.write('', flushed))),
);
process.exit(status);
