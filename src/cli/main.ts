#!/usr/bin/env node
import { runProgram } from './program.js';
import { passToSystemSync } from './system-sync.js';

// A closed pipe, as after `| head`, must not end a run halfway.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

const args = process.argv.slice(2);
const status = await runProgram(args, (commands) => passToSystemSync(args, commands));

// Flush the output and exit. Otherwise a request that a signal has abandoned keeps the process alive until its timeout.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((flushed) => stream.write('', flushed))),
);
process.exit(status);
