// Runs the built CLI for one command after another, as a scheduler's runner does for jobs.
import { setImmediate, setTimeout } from 'node:timers/promises';
import { runProgram } from '../../dist/program.js';

const SIGNALS = ['SIGINT', 'SIGTERM'];
const resources = () => process.getActiveResourcesInfo().length;
const flush = (stream, text) => new Promise((flushed) => stream.write(text, flushed));

process.on('message', async ({ args, env, cwd, end }) => {
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  process.chdir(cwd);
  await Promise.all([process.stdout, process.stderr].map((stream) => flush(stream, '')));
  await setImmediate();
  const idle = resources();

  const status = await runProgram(args, () => undefined);
  process.exitCode = undefined;
  for (const signal of SIGNALS) process.removeAllListeners(signal);
  await Promise.all([process.stdout, process.stderr].map((stream) => flush(stream, '')));
  for (let turn = 0; turn < 3 && resources() > idle; turn++) await setTimeout(2);
  // What a command has left behind ends with its process, as it would outside tests.
  if (resources() > idle) process.exit(status);
  process.stderr.write(end);
  process.stdout.write(`${end}${status}\n`);
});
